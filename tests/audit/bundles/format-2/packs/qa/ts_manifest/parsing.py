"""From a model's output to a JSON value, with at most one strip of a Markdown fence."""

import re
from itertools import accumulate
from typing import Any

import msgspec

from ts_manifest.result import Fault

MAX_OUTPUT_BYTES = 32 << 20
MAX_DEPTH = 128

FENCE = "```"
OPENING = re.compile(r"`+ *[Jj][Ss][Oo][Nn](?![^\W_])")
FENCE_LINE = re.compile(r"\n[ \t]*+```")
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
STEP_IN_DEPTH = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")

decode = msgspec.json.Decoder().decode


class Unparsed(Exception):
    def __init__(self, code: str, message: str, fence_stripped: bool = False) -> None:
        self.fault = Fault("", code, message)
        self.fence_stripped = fence_stripped


def parse_output(output: str) -> tuple[Any, bool]:
    """The value, and whether a fence was stripped to get it. Raises Unparsed."""
    if too_large(output):
        raise Unparsed("too_large", f"is longer than the limit of {MAX_OUTPUT_BYTES:,} bytes")
    try:
        return parse_json(output), False
    except Unparsed:
        # In output that starts as an object, backticks can only be inside a string.
        if FENCE not in output or output.lstrip().startswith("{"):
            raise
    return parse_json(fenced_body(output), fence_stripped=True), True


def too_large(output: str) -> bool:
    """In UTF-8, so that a reader can stop at the limit. Only long text has to be encoded to tell."""
    if not MAX_OUTPUT_BYTES // 4 < len(output) <= MAX_OUTPUT_BYTES:
        return len(output) > MAX_OUTPUT_BYTES
    return len(output.encode(errors="replace")) > MAX_OUTPUT_BYTES


def fenced_body(output: str) -> str:
    first = output.index(FENCE)
    before_last = output[: output.rindex(FENCE)].rstrip("`")
    if len(before_last) == first:
        raise Unparsed("unclosed_fence", "has a fence that is never closed")
    if not (opening := OPENING.match(output, first)):
        raise Unparsed("untagged_fence", "has a fenced block that is not tagged json")
    body = before_last[opening.end() :]
    if FENCE_LINE.search("\n" + body):
        raise Unparsed("two_fences", "has more than one fenced block")
    return body


def parse_json(text: str, fence_stripped: bool = False) -> Any:
    try:
        value = decode(text)
        if text.count("{") + text.count("[") <= MAX_DEPTH or depth(text) <= MAX_DEPTH:
            return value
    except (msgspec.DecodeError, UnicodeEncodeError) as error:
        code, cause = ("not_json", explain(error)) if text.strip() else ("empty", "it is blank")
        subject = "has a json block that is" if fence_stripped else "is"
        raise Unparsed(code, f"{subject} not JSON: {cause}", fence_stripped) from None
    except RecursionError:
        pass
    raise Unparsed("too_deep", f"is nested more than {MAX_DEPTH} levels deep", fence_stripped)


def explain(error: Exception) -> str:
    if isinstance(error, UnicodeEncodeError):
        return "it is not well-formed Unicode"
    cause = str(error).removeprefix("JSON is malformed: ").partition(" - at ")[0].lower()
    return "it ends too soon" if cause == "input data was truncated" else cause


def depth(json_text: str) -> int:
    """Read from the text, since a repeated key can hide a deep value from the decoded one."""
    unescaped = json_text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = b"".join(unescaped.translate(None, NOT_STRUCTURE).split(b'"')[::2])
    return max(accumulate(memoryview(outside_strings.translate(STEP_IN_DEPTH)).cast("b")), default=0)
