"""Items that were answered more than once, of which the bundle counts one answer."""

from msgspec.structs import replace

from ts_figures.wording import count
from ts_findings.finding import Found, RowKey, Suspicion, key_of, unanswered
from ts_format.declarations import ranges
from ts_format.records.lock import LockedPack
from ts_format.records.row import Row


class Reasked:
    """The first answer is one that nobody could have chosen, so it is the one to grade."""

    def __init__(self, pack: LockedPack) -> None:
        self._pack_id = pack.id
        self._ranges = ranges(pack, None)
        self._first: dict[RowKey, Row] = {}
        self._missing: set[RowKey] = set()

    def see(self, key: RowKey, counted: Row, other: Row, *, is_first: bool, is_same_reply: bool) -> None:
        """A value that the other lacks is missing, unless it is known to have been the same reply."""
        outcome = {
            name: other.outcome.get(name) for name in counted.outcome or other.outcome if name != "retried"
        }
        score = {
            name: value if (value := other.score.get(name)) is not None and low <= value <= high else None
            for name, (low, high) in self._ranges.items()
            if name in (counted.score or other.score)
        }
        if is_same_reply:
            outcome = {name: value for name, value in outcome.items() if value is not None}
            score = {name: value for name, value in score.items() if value is not None}
        first = replace(counted, outcome=counted.outcome | outcome, score=counted.score | score)
        if first != counted and (not is_first or key in self._first):
            self._missing.add(key)
        elif first != counted:
            self._first[key] = replace(
                first, confidence=other.confidence, label=unanswered(counted) | other.label
            )

    def findings(self) -> Found:
        if rows := sorted({*self._first, *self._missing}):
            first = self._first
            said = (
                f"For {count(len(rows), 'row')} of {self._pack_id}, such as item {rows[0][2]!r}, another "
                "attempt got another result, which was not counted. Taking the first of them"
            )
            yield Suspicion(
                "replies_discarded", said, missing=self._missing, edit=lambda row: first.get(key_of(row), row)
            )
