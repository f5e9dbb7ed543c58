"""What a run has spent, over all its attempts, and the totals at which --budget stops it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from ts_core.problems import Problem, refuse_any, suggestion
from ts_format import layout
from ts_format.arguments import described
from ts_format.records.lock import Lock, LockedPack
from ts_format.records.run import Attempt

ROWS_TO_TELL = 20
"""A pack may leave a cost out of some rows. One that has left it out of so many is taken not to report it."""
SHOWN_UNASKED = ("usd", "requests")


class Budget:
    """`cause` says why nothing more may be spent, and `when_spent` is called once it does."""

    def __init__(self, limits: Mapping[str, float]) -> None:
        self.limits = limits
        self.spent: dict[str, float] = {}
        self.cause: str | None = None
        self.when_spent: Callable[[str], None] = lambda _: None
        self._attempts: dict[str, tuple[dict[str, float], int]] = {}
        self._paid_rows: Counter[str] = Counter()
        self._reporting: set[tuple[str, str]] = set()
        self._may_report: dict[str, list[str]] = {}

    def count(self, pack_id: str, attempt: str, cost: Mapping[str, float], answered: int) -> None:
        """An attempt's cost so far, and its rows that have no error."""
        old, old_rows = self._attempts.get(attempt, ({}, 0))
        paid = max(0, answered - round(cost.get("reused", 0)))
        self._attempts[attempt] = dict(cost), paid
        self._paid_rows[pack_id] += paid - old_rows
        for name in old.keys() | cost.keys():
            self.spent[name] = self.spent.get(name, 0.0) + cost.get(name, 0.0) - old.get(name, 0.0)
            self._reporting.add((pack_id, name))
        if not self.cause and (cause := next(self._causes(), None)):
            self.cause = cause
            self.when_spent(cause)

    def count_recorded(self, attempts: Sequence[Attempt]) -> None:
        for it in attempts:
            self.count(it.pack_id, layout.attempt_folder(it.unit, it.attempt), it.cost, it.rows - it.errors)

    def _causes(self) -> Iterator[str]:
        for name, limit in self.limits.items():
            if name in self.spent and (self.spent[name] > limit or math.isclose(self.spent[name], limit)):
                yield f"the budget of {amount(name, limit)} is spent"
            elif self._lacking(name, ROWS_TO_TELL):
                yield f"no row reports the cost {name}"

    def _lacking(self, name: str, rows: int) -> bool:
        """Whether no row has the cost, though each pack that might report it has paid for so many rows."""
        paid = (self._paid_rows[pack_id] for pack_id in self._may_report.get(name, ()))
        return name not in self.spent and min(paid, default=0) >= rows

    def refuse_unknown(self, lock: Lock, packs: Sequence[LockedPack]) -> None:
        """Before anything is spent. Only qa's costs are known by then."""
        problems = []
        known = {pack.id: _costs(lock, pack) for pack in packs} if self.limits else {}
        for name in self.limits:
            self._may_report[name] = [pack for pack, costs in known.items() if costs is None or name in costs]
            if name == "usd" and (unpriced := sorted({it for pack in packs for it in _unpriced(lock, pack)})):
                remedy = "give it `price: {input, output}`, which may be 0, or set a budget on `requests`"
                problems.append(f"the system {unpriced[0]!r} has no price, so its usd is unknown; {remedy}")
            elif not self._may_report[name]:
                problems.append(_unreported(name, {it for costs in known.values() for it in costs or ()}))
        refuse_any(Problem("unknown_cost", f"--budget: {message}") for message in problems)
        self.cause = self.cause or next(self._causes(), None)

    def refuse_unreported(self) -> None:
        """Afterwards. What the rows report has shown by now."""
        refuse_any(
            Problem("unknown_cost", f"--budget: {_unreported(name, self.spent)}; the rows so far are kept")
            for name in self.limits
            if self._lacking(name, 1)
        )

    def uncounted(self, pack_id: str) -> list[str]:
        """The limits that other packs' rows count towards, and this one's do not."""
        if self._paid_rows[pack_id] < ROWS_TO_TELL:
            return []
        return [name for name in self.limits if (pack_id, name) not in self._reporting and not self.cause]

    def in_words(self) -> str:
        names = list(self.limits) or [name for name in SHOWN_UNASKED if name in self.spent][:1]
        words = []
        for name in names:
            limit = f" of {_number(self.limits[name])}" if name in self.limits else ""
            words.append(f"{_number(self.spent.get(name, 0.0))}{limit} {name}")
        return f"spent {' and '.join(words)}" if words else ""


def amount(name: str, number: float) -> str:
    return f"{_number(number)} {name}"


def _number(number: float) -> str:
    return (
        f"{number:,.0f}" if number == round(number) else f"{number:,.2f}" if number >= 1 else f"{number:.3g}"
    )


def _unreported(name: str, known: Collection[str]) -> str:
    return f"no row reports the cost {name!r}{suggestion(name, known)}"


def _costs(lock: Lock, pack: LockedPack) -> set[str] | None:
    """None if only its rows can tell."""
    if not pack.manifest.is_qa:
        return None if pack.emits_items else set()
    from ts_qa.rows import cost_names

    return cost_names(described({role: lock.systems[name] for role, name in _asked(pack).items()}))


def _unpriced(lock: Lock, pack: LockedPack) -> Iterator[str]:
    """A total that left one system out would be passed unseen."""
    if pack.manifest.is_qa:
        from ts_qa import apis

        for name in _asked(pack).values():
            if not lock.systems[name].price and apis.load(lock.systems[name].api).HAS_USAGE:
                yield name


def _asked(pack: LockedPack) -> dict[str, str]:
    return {
        role: name for role, name in pack.systems.items() if role == "judge" or not pack.params.get("rescore")
    }
