"""The scorers that compare a reply with the data set's target."""

import re
from dataclasses import dataclass, field
from fractions import Fraction

import reading
from common import Fatal, Json, shorten
from dataset import Item, tidy
from reply import Reply, Span
from settings import Settings

MAX_CHOICES = 1000


@dataclass
class Verdict:
    """`span` is where the answer stands in the reply's text. With an `error`, `correct` is None."""

    correct: bool | None
    span: Span | None
    error: str | None = None
    outcome: dict[str, bool | None] = field(default_factory=dict)
    score: dict[str, float | None] = field(default_factory=dict)
    cost: dict[str, int] = field(default_factory=dict)
    trace: Json = field(default_factory=dict)


class Scorer:
    """Finds the answer, within the last match of `pattern` if there is one, and then decides on it."""

    uses_targets = True
    uses_confidence = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.columns: list[str] = []
        self.flags = re.NOFLAG if settings.case_sensitive else re.IGNORECASE
        try:
            self._pattern = re.compile(settings.pattern, self.flags) if settings.pattern else None
        except (re.error, RecursionError, OverflowError) as error:
            raise Fatal(f"pattern is not a regular expression: {error}") from None

    def check(self, item: Item) -> None:
        """Raise Fatal if no reply could be scored for this item."""

    def prepare(self) -> None:
        """Called once every item of the data set is checked, and before any is scored."""

    def unknown(self, item: Item) -> Verdict:
        """The verdict on an item that got no reply."""
        return Verdict(None, None)

    def score(self, item: Item, messages: list[Json], reply: Reply) -> Verdict:
        span = self.find(reply)
        return Verdict(span is not None and self.is_right(reply.text[slice(*span)], item), span)

    def find(self, reply: Reply) -> Span | None:
        start, end = 0, len(reply.text)
        if self._pattern:
            matches = list(self._pattern.finditer(reply.text))
            if not (last := next((match for match in reversed(matches) if match[0]), None)):
                return None
            groups = [group for group in range(1, self._pattern.groups + 1) if last[group] is not None]
            start, end = last.span(groups[0] if groups else 0)
        part = reply.text[start:end]
        found = self.read(part) if part.strip() else None
        return found and (start + found[0], start + found[1])

    def read(self, text: str) -> Span | None:
        return 0, len(text)

    def is_right(self, answer: str, item: Item) -> bool:
        raise NotImplementedError


class Exact(Scorer):
    def read(self, text: str) -> Span | None:
        return reading.bare(text)

    def is_right(self, answer: str, item: Item) -> bool:
        case = self.settings.case_sensitive
        return reading.plain(answer, case) in [reading.plain(target, case) for target in item.targets]


class Choice(Exact):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._targets: set[str] = set()
        if settings.choices is not None:
            self._choose_among({tidy(choice) for choice in settings.choices}, "it has")

    def check(self, item: Item) -> None:
        for target in item.targets:
            if self.settings.choices is None:
                self._targets.add(target)
            elif target not in self._choices:
                raise item.record.fault(f"the target {shorten(target, 60)!r} is not among the choices")

    def prepare(self) -> None:
        if self.settings.choices is None:
            self._choose_among(self._targets, "without it, the targets give")

    def _choose_among(self, choices: set[str], found: str) -> None:
        if not 2 <= len(choices) <= MAX_CHOICES or "" in choices:
            raise Fatal(f"choices must list 2 to {MAX_CHOICES:,} texts, none empty; {found} {len(choices):,}")
        self._choices = reading.Choices(choices, self.settings.case_sensitive)

    def read(self, text: str) -> Span | None:
        return self._choices.read(text)


class Includes(Scorer):
    def is_right(self, answer: str, item: Item) -> bool:
        return any(re.search(reading.whole_words(target), answer, self.flags) for target in item.targets)


class Matches(Scorer):
    uses_targets = False
    # Only a right reply has an answer to be confident of, and calibration on those alone would mislead.
    uses_confidence = False

    def is_right(self, answer: str, item: Item) -> bool:
        return True


class Number(Scorer):
    def check(self, item: Item) -> None:
        for target in item.targets:
            if reading.number(target) is None:
                raise item.record.fault(f"the target {shorten(target, 60)!r} is not a number")
            if item.record.decimal_comma and re.fullmatch(r"\D?[1-9][0-9]{0,2}[.,][0-9]{3}\D*", target):
                advice = "in a file with semicolons; add a 0 to a fraction, or write thousands with no mark"
                raise item.record.fault(f"the target {target!r} could be thousands or a fraction {advice}")

    def read(self, text: str) -> Span | None:
        return reading.read_number(text)

    def is_right(self, answer: str, item: Item) -> bool:
        tolerance = Fraction(str(self.settings.tolerance or 0))
        if (value := reading.number(answer)) is None:
            return False
        targets = [reading.number(target) for target in item.targets]
        return any(abs(value - target) <= tolerance for target in targets if target is not None)


BY_NAME = {
    "exact": Exact,
    "regex": Exact,
    "choice": Choice,
    "includes": Includes,
    "matches": Matches,
    "number": Number,
}
