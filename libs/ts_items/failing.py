"""What makes a row fail."""

from collections import defaultdict

from ts_format.declarations import declared
from ts_format.reader import Run
from ts_format.records.row import Row
from ts_items.records import as_text

ON_DELIVERY = ("cut_off", "retried")
"""qa's outcomes that tell how a reply came, and not whether it is right."""
WAYS_TO_PASS = 8
NO_DIRECTION = (
    "Nothing says whether true or false is the failure for {}. Declare higher_is_better in the pack's "
    "manifest or the plan, or give ts-import --higher-is-better or --lower-is-better."
)


class Failing:
    """A row fails with an error, a missing value, or an outcome on the wrong side of its declared direction.

    True is good for `correct` and bad for `toxic`, and only a declaration can say which.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[str | None, dict[str, bool | None]] = {}
        self._passing: dict[str | None, list[dict[str, bool | None]]] = defaultdict(list)
        self.undirected: set[str] = set()
        """The outcomes of no known direction that have been met so far."""

    def bad_values(self, pack_id: str | None) -> dict[str, bool | None]:
        """The value that fails each outcome. It is None for one that cannot fail."""
        if pack_id not in self._known:
            locked = self._run.locked(pack_id)
            known = declared(locked, self._run.sources).values()
            self._known[pack_id] = {
                each.name: not each.higher_is_better for each in known if each.higher_is_better is not None
            } | dict.fromkeys(ON_DELIVERY if locked and locked.manifest.is_qa_of_any_version else ())
        return self._known[pack_id]

    def names(self, row: Row) -> list[str]:
        """The outcomes that fail, and the outcomes and scores that are missing."""
        bad, found = self._known.get(row.pack_id) or self.bad_values(row.pack_id), []
        for name, value in row.outcome.items():
            if value is None or value is bad.get(name):
                found.append(name)
            elif name not in bad:
                self.undirected.add(name)
        if None in row.score.values():
            found += [name for name, score in row.score.items() if score is None]
        return found

    def fails(self, row: Row) -> bool:
        # Most rows pass in one of a few ways, and comparing with those is quicker than asking of each name.
        passing = self._passing[row.pack_id]
        if row.error is None and row.outcome in passing and None not in row.score.values():
            return False
        if self.names(row) or row.error is not None or not (row.outcome or row.score or row.label):
            return True
        if row.outcome and len(passing) < WAYS_TO_PASS:
            passing.append(row.outcome)
        return False

    def in_words(self, row: Row) -> list[str]:
        """Why the row fails. Empty if it does not."""
        if not self.fails(row):
            return []
        values = {name: row.outcome.get(name) for name in self.names(row)}
        found = [f"{name} is {spelled(value)}" for name, value in values.items() if value is not None]
        if row.error is not None:
            return [*found, f"error: {row.error}"]
        found += [f"{name} is missing" for name, value in values.items() if value is None]
        return found or ["no values"]


def spelled(value: object) -> str:
    """A value as --where takes it, and as people are shown it."""
    if value is None or isinstance(value, bool):
        return {True: "true", False: "false", None: "missing"}[value]
    return f"{value:.6g}" if isinstance(value, float) else as_text(value)
