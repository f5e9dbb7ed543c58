"""Is each row what its trace gives?"""

import msgspec
from msgspec.structs import replace

from ts_core.secrets import BLANK
from ts_figures.wording import count
from ts_findings.finding import Found, RowKey, Suspicion, contradiction, key_of
from ts_findings.qa.pack import QaPack
from ts_findings.qa.replay import BadTrace, Replayed
from ts_format.records.row import Row
from ts_qa.values import parse_json

TOO_SLOW = "the pattern took more than"
"""The one error of a row that depends on the machine."""


class _Shown(msgspec.Struct):
    target: object = None


class _Seen(msgspec.Struct):
    """The first two are by a finding's code. Each text comes with its place."""

    contradicted: dict[str, list[tuple[str, str | None]]] = {}
    underived: dict[str, dict[RowKey, tuple[str, str | None]]] = {}
    remarked: dict[RowKey, Row] = {}
    examples: list[tuple[str, str]] = []


class RowComparison:
    """Under the auditor's very own qa a difference is a contradiction. Under another it is weighed."""

    def __init__(self, pack: QaPack) -> None:
        self._pack = pack
        manifest = pack.locked.manifest
        self._declared = {*manifest.declared_outcomes(), *manifest.declared_scores()}
        self._has_blanks = any(attempt.blanked_files for attempt in pack.attempts)
        self.seen = _Seen()

    def underived(self, row: Row, cause: str, place: str | None, code: str = "not_derived") -> None:
        self.seen.underived.setdefault(code, {})[key_of(row)] = (cause, place)

    def fault(self, row: Row, fault: BadTrace, data: bytes, place: str) -> None:
        code, wrong = fault.args
        if self._is_exact(data):
            self._contradict(code, f"the trace of {_named(row)} {wrong}", place)
        else:
            self.underived(row, f"its trace {wrong}", place, code)

    def compare(self, row: Row, replayed: Replayed, data: bytes, place: str) -> None:
        result, is_exact = replayed.result, self._is_exact(data)
        derived = msgspec.convert(result.row, Row)
        is_in_place = place.endswith(f"/{derived.trace_ref}")
        derived = replace(derived, pack_id=row.pack_id, replicate=row.replicate, trace_ref=row.trace_ref)
        if derived == row:
            if is_exact and not (is_in_place and _same_json(data, result.trace())):
                wrong = "shows another item, target, answer or reply than its own exchanges give"
                self._contradict("bad_trace", f"the trace of {_named(row)} {wrong}", place)
        elif is_exact and TOO_SLOW not in f"{row.error} {derived.error}":
            self._contradict("other_marks", f"{_named(row)} {_difference(row, derived, None)}", place)
        else:
            # Another release counts costs, words errors and joins clusters in its own way.
            derived = replace(derived, cost=row.cost, cluster=row.cluster)
            if difference := _difference(row, derived, self._declared):
                self.seen.remarked[key_of(row)] = derived
                if not self.seen.examples:
                    self.seen.examples.append((f"{_named(row)} {difference}", place))
        if not is_exact and self._pack.locked.data and _target(data) != _target(result.trace()):
            self.underived(row, "its trace shows another target than the pinned data", place, "bad_trace")

    def _is_exact(self, data: bytes) -> bool:
        """ts-run blanks a secret in whatever file it finds one."""
        return self._pack.is_own and not (self._has_blanks and BLANK in data)

    def _contradict(self, code: str, message: str, place: str) -> None:
        self.seen.contradicted.setdefault(code, []).append((message, place))

    def findings(self) -> Found:
        pack_id = self._pack.id
        for code, found in self.seen.contradicted.items():
            (message, place), more = found[0], len(found) - 1
            also = f" The like is true of {count(more, 'more row')}." if more else ""
            yield contradiction(code, f"In {pack_id}, {message}.{also}", place)
        for code, rows in self.seen.underived.items():
            (_, _, item), (cause, place) = next(iter(rows.items()))
            said = f"{count(len(rows), 'row')} of {pack_id} could not be checked. For item {item!r}, {cause}"
            yield Suspicion(code, f"{said}. Counting those as missing", place, rows.keys(), lowers=pack_id)
        if remarked := self.seen.remarked:
            example, place = self.seen.examples[0]
            said = (
                f"Your own qa marks {count(len(remarked), 'row')} of {pack_id} otherwise. For one, {example}"
            )
            yield Suspicion(
                "other_marks",
                f"{said}. With its marks",
                place,
                edit=lambda row: remarked.get(key_of(row), row),
                lowers=pack_id,
            )


def _target(trace: bytes) -> object:
    return msgspec.json.decode(trace, type=_Shown).target


def _named(row: Row) -> str:
    return f"item {row.item_id!r}" + (f" (replicate {row.replicate})" if row.replicate else "")


def _difference(stated: Row, derived: Row, declared: set[str] | None) -> str | None:
    """With `declared`, only what a figure reads, and none of the values that today's qa has added."""
    for ours, theirs in ((derived.outcome, stated.outcome), (derived.score, stated.score)):
        for name in (*ours, *theirs):
            is_due = declared is None or name in declared or name in theirs
            if is_due and theirs.get(name, "absent") != ours.get(name, "absent"):
                says, gives = (_shown(values.get(name, ...)) for values in (theirs, ours))
                return f"is marked {name}: {says}, but its reply gives {gives}"
    fields = Row.__struct_fields__ if declared is None else ("stratum", "confidence", "label")
    for field in fields:
        says, gives = getattr(stated, field), getattr(derived, field)
        if says != gives:
            return f"has the {field} {_shown(says)}, but its item and reply give {_shown(gives)}"
    return None


def _shown(value: object) -> str:
    return "nothing" if value is ... or value is None else msgspec.json.encode(value).decode()[:100]


def _same_json(first: bytes, second: bytes) -> bool:
    return first == second or bool(parse_json(first) == parse_json(second))
