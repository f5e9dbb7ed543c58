"""What went wrong, where, and how to put it right."""

from collections.abc import Iterable
from typing import NamedTuple


class Problem(NamedTuple):
    code: str
    message: str
    path: str | None = None
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line, self.column) if part is not None)
        return f"{place}: {self.message}" if place else self.message


class Refusal(Exception):
    """The input cannot be used. Carries every problem that was found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def refuse_any(problems: Iterable[Problem]) -> None:
    if found := tuple(problems):
        raise Refusal(*found)


def from_os_error(error: OSError) -> Problem:
    path = None if error.filename is None else str(error.filename)
    return Problem("io", error.strerror or str(error), path)


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one is probably a slip for."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.strip().casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest one, or else the choices."""
    choices = sorted(set(known))
    if close := nearest(name, choices):
        return f"; did you mean {close!r}?"
    if not choices:
        return ""
    return f"; choose from {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}"
