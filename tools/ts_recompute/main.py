"""usage: ts-recompute [--prior BUNDLE] [--json] RUN

Derive everything in RUN again: the pins from the plan, the rows from the attempts, the figures from
the rows and the grades from the card. Name each contradiction, what could not be checked, and the
files of this tool to read for RUN. RUN is a folder, or a sealed .zip or .tar.gz.
Exit 0 if there is no contradiction, 1 if there is, 2 for bad usage.

      --prior BUNDLE  the earlier bundle that the grades were compared with
      --json          print the result as one JSON object

The folder ts_recompute needs only Python 3.9: copy it anywhere and run `python3 -I ts_recompute RUN`.
It uses no network and writes nothing. Whether these are the files that were sealed is a question for
ts-verify.

example: ts-verify run-004 && ts-recompute run-004
"""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

from .findings import Findings, Json
from .rows import grouped

VERSION = "0.2.0"
MAX_SHOWN = 20


def main() -> None:
    gc.disable()  # rows hold no cycles, and looking for them among millions would double the time
    # Ctrl-C and a closed pipe end it by their signal, as they do any Unix tool. Windows has no SIGPIPE.
    for number in (signal.SIGINT, getattr(signal, "SIGPIPE", signal.SIGINT)):
        signal.signal(number, signal.SIG_DFL)
    try:
        status, output = answer(sys.argv[1:])
        if sys.stdout:  # whoever closes it wants only the exit status
            sys.stdout.buffer.write("".join(f"{line}\n" for line in output).encode())
            sys.stdout.flush()
    except Exception as error:  # a fault of ours, or of this machine, must not pass for a no
        complain(f"no answer: {str(error) or type(error).__name__}")
        status = 2
    os._exit(status)  # a normal exit would try a failed flush again, and free every object one by one


def complain(message: str) -> None:
    with suppress(OSError):
        os.write(2, f"ts-recompute: {printable(message)}\n".encode())


def answer(words: list[str]) -> tuple[int, list[str]]:
    """The exit status, and the lines to print."""
    flags = words[: words.index("--")] if "--" in words else words
    if {"-h", "--help", "--version"} & set(flags):
        return 0, [f"ts-recompute {VERSION}" if "--version" in flags else (__doc__ or "").strip()]
    try:
        run, prior = parse_arguments(list(words))
    except ValueError as error:
        message = f"{error} (see ts-recompute --help)"
        if "--json" in flags:
            return 2, [json.dumps({"problems": [as_problem("usage", None, message)]}, indent=2)]
        complain(message)
        return 2, []
    from .check import recompute  # loads faster now that the collector is off

    findings = recompute(run, prior)
    status = 1 if findings.problems else 0
    if "--json" in flags:
        return status, [json.dumps(as_result(findings), indent=2)]
    return status, list(map(printable, report(run, findings)))


def parse_arguments(words: list[str]) -> tuple[str, str | None]:
    operands: list[str] = []
    priors = []
    while words:
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if word == "--":
            operands, words = operands + words, []
        elif name == "--prior":
            priors.append(value if equals or not words else words.pop(0))
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
        elif word != "--json":
            raise ValueError(f"unknown option {word}")
    if len(operands) != 1 or len(priors) > 1 or "" in operands + priors:
        raise ValueError("name one RUN, and at most one BUNDLE after --prior")
    return operands[0].rstrip("/") or "/", priors[0] if priors else None


def as_result(findings: Findings) -> Json:
    return {
        "recomputed": not findings.problems,
        "checked": findings.checked,
        "methods": findings.methods,
        "not_checked": findings.not_checked,
        "problems": [as_problem("contradiction", *problem) for problem in findings.problems],
    }


def as_problem(code: str, path: str | None, message: str, line: int | None = None) -> Json:
    return {"code": code, "message": message, "path": path, "line": line, "column": None}


def report(run: str, findings: Findings) -> Iterator[str]:
    counts = ", ".join(f"{count} {what}(s)" for what, count in findings.checked.items())
    verdict = f"{len(findings.problems)} contradiction(s)" if findings.problems else f"recomputed {counts}"
    yield f"{run}: {verdict}"
    for path, problems in grouped([problem.path for problem in findings.problems], findings.problems).items():
        for _, message, line in problems[:MAX_SHOWN]:
            yield f"  {path}:{line}: {message}" if line else f"  {path}: {message}"
        if len(problems) > MAX_SHOWN:
            yield f"  {path}: {len(problems) - MAX_SHOWN} more, which --json lists"
    yield from (f"  not checked: {what}" for what in findings.not_checked)
    yield "  to follow this check, read these files of the folder ts_recompute, in order:"
    for file, methods in grouped(findings.methods.values(), findings.methods).items():
        yield f"    {file}: {', '.join(methods)}"


def printable(text: str) -> str:
    """Text from a bundle must not be able to drive the terminal, or to pass for a line of ours."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
