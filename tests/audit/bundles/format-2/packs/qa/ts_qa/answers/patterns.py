"""A regular expression from a plan. It may be hostile, so its size and its time are limited."""

import re
import warnings
from collections import deque
from typing import Any

from ts_qa.answers.words import TooCostly
from ts_qa.values import Mistake, Span

MAX_SECONDS = 1
MAX_CHARACTERS = 100_000
MAX_REPEATS = 100_000
# A POSIX class, or a space or comment within a count, would let a repeat go uncounted.
READ_TWO_WAYS = re.compile(r"\[:\^?[\w =&-]{1,40}:\]|\{[\d,]*+(?:\s++[\d,#]|(?<=[\d,])[\s#]|#)")


class Pattern:
    def __init__(self, source: str, parameter: str, case_sensitive: bool) -> None:
        # Unlike `re`, this engine can be stopped.
        import regex  # type: ignore[import-untyped]

        try:
            if len(source) > MAX_CHARACTERS:
                raise re.error(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
            if odd := READ_TWO_WAYS.search(re.sub(r"(?s)\\.", "x", source)):
                raise re.error(f"Python does not read {odd[0]!r} as other engines do")
            with warnings.catch_warnings(action="ignore"):
                parts = re._parser.parse(source)  # type: ignore[attr-defined]
            # The engine unrolls counted repeats as it compiles, and nothing stops that.
            if _unrolled(parts) > MAX_REPEATS:
                raise re.error(f"its counted repeats come to more than the limit of {MAX_REPEATS:,}")
            self._compiled = regex.compile(source, 0 if case_sensitive else regex.IGNORECASE)
        except (re.error, regex.error, RecursionError, OverflowError) as error:
            raise Mistake(f"{parameter} is not a usable regular expression: {error}", parameter) from None

    def last(self, text: str) -> Span | None:
        """The first group that took part in the last match that is not empty, or else that whole match."""
        try:
            matches = self._compiled.finditer(text, timeout=MAX_SECONDS, concurrent=False)
            found = deque((match for match in matches if match.end() > match.start()), maxlen=1)
        except (TimeoutError, MemoryError):
            raise TooCostly(f"the pattern took more than {MAX_SECONDS} s") from None
        if not found:
            return None
        spans = [found[0].span(group) for group in [*range(1, self._compiled.groups + 1), 0]]
        return next((start, end) for start, end in spans if start >= 0)


def _unrolled(part: Any) -> int:
    """How many steps a parsed pattern has once each repeat is written out its least number of times."""
    if isinstance(part, tuple) and len(part) == 2 and str(part[0]).endswith("_REPEAT"):
        least, _, repeated = part[1]
        return (int(least) + 1) * max(_unrolled(repeated), 1)
    if isinstance(part, tuple | list) or hasattr(part, "getwidth"):
        return max(sum(map(_unrolled, part)), 1)
    return 0
