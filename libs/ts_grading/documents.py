"""The card and the audit answers: given on the command line, or kept in the run directory."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ts_core import cli, files
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_format import layout
from ts_format.reader import Run
from ts_format.records.card import Audit, Card
from ts_plan.card_checks import Locate, unstated_directions

if TYPE_CHECKING:
    from ts_plan.yamlfile import Document

T = TypeVar("T", Card, Audit)


class Loaded(NamedTuple, Generic[T]):
    value: T
    locate: Locate
    canonical: bytes


def given(path: str, record: type[T], check: Callable[["Document[T]"], Iterable[Problem]]) -> Loaded[T]:
    """`check` finds what shows only in the file as it was typed."""
    from ts_plan import yamlfile

    document = yamlfile.load(Path(path), record)
    refuse_any(check(document))
    return Loaded(document.value, document.problem, files.canonical_json(document.value))


def kept(run: Run, name: str, value: T) -> Loaded[T]:
    def locate(code: str, message: str, *steps: str | int) -> Problem:
        # Canonical JSON is all on one line, so the indicator's id must serve as the place.
        if isinstance(value, Card) and steps[0] == "indicators":
            message = f"{value.indicators[int(steps[1])].id}: {message}"
        return Problem(code, message, run.place(name))

    return Loaded(value, locate, run.read(name))


class CardAndAnswers(NamedTuple):
    card: Loaded[Card]
    audit: Loaded[Audit] | None
    preregistered: bool

    def contents(self) -> dict[str, bytes]:
        return {layout.CARD: self.card.canonical} | (
            {layout.AUDIT: self.audit.canonical} if self.audit else {}
        )

    def keep_in(self, run: Path) -> None:
        for name, data in self.contents().items():
            if not (name == layout.CARD and self.preregistered):
                files.write(run / name, data)


def gather(run: Run, card_path: str | None, audit_path: str | None, in_place: bool) -> CardAndAnswers:
    """What was given; otherwise what the lock pinned, or an earlier grading left."""
    own, pin = run.card, run.lock.score_card if run.lock else None
    card = None if card_path is None else given(card_path, Card, unstated_directions)
    # By value: an earlier release spelled the same card with its defaults.
    is_own = own is not None and (card is None or card.value == own)
    if own and is_own and (pin or card is None):
        card = kept(run, layout.CARD, own)
    if card is None:
        cli.misuse(f"{run.path} has no score card of its own; name one with --score-card")
    if pin and in_place and not is_own:
        message = "is not the card that the plan pinned; to try it, write the grades elsewhere with --out"
        raise Refusal(Problem("card_pinned", message, card_path))
    audit = None if audit_path is None else given(audit_path, Audit, lambda _: ())
    if audit is None and (answers := run.document(layout.AUDIT, Audit)):
        if is_own:
            audit = kept(run, layout.AUDIT, answers)
        elif in_place:
            message = "answers another card's questions; give --audit again, or remove this file"
            raise Refusal(Problem("stale", message, run.place(layout.AUDIT)))
    return CardAndAnswers(card, audit, preregistered=bool(pin) and is_own)


def check_audit(audit: Loaded[Audit], card: Card) -> Iterator[Problem]:
    questions = {each.id for each in card.indicators if each.metric.source == "audit"}
    computed = {each.id for each in card.indicators} - questions
    for name, response in audit.value.responses.items():
        if name in computed:
            message = f"{name!r} is computed from the rows, so it takes no answer"
            yield audit.locate("not_a_question", message, "responses", name)
        elif name not in questions:
            message = f"the card has no audit question {name!r}{suggestion(name, questions)}"
            yield audit.locate("unknown_question", message, "responses", name)
        if response.level not in card.levels:
            message = f"{response.level!r} is not one of the card's levels"
            hint = suggestion(response.level, card.levels)
            yield audit.locate("unknown_level", message + hint, "responses", name, "level")
