"""Whether a pack's names and values agree with the lock and with each other.

What ts-estimate would refuse must fail the unit, because a unit that has succeeded is never run again.
"""

from collections.abc import Collection, Hashable

from ts_core.problems import suggestion
from ts_format.records.lock import LockedPack
from ts_format.records.row import Label, Row
from ts_format.row_rules import LOOKALIKE, MAX_CLASSES, MAX_MAGNITUDE, MAX_NAMES, folded

ANY_NUMBER = (-MAX_MAGNITUDE, MAX_MAGNITUDE)


class BadRow(Exception):
    """A cause, still without its place."""


class PackSpellings:
    """How a pack's attempts have spelled names and values, so that all of them agree."""

    def __init__(self) -> None:
        self._first: dict[Hashable, tuple[str, str]] = {}
        self.adoptions = 0

    def adopt(self, recorded: "PackSpellings") -> None:
        """The spellings of an attempt whose rows count prevail over those of one that is still running."""
        self._first |= recorded._first
        self.adoptions += 1

    def first(self, subject: Hashable, word: str, attempt: str) -> tuple[str, str]:
        """The word that another attempt has for this subject and where, or else this word."""
        other, source = self._first.setdefault(subject, (word, attempt))
        if source != attempt:
            return other, f" (in {source})"
        self._first[subject] = (word, attempt)  # the pack may have written its rows afresh
        return word, ""


class Declared:
    """Each name and stratum is examined once, when it is first seen. `attempt` is its folder in the run."""

    def __init__(self, pack: LockedPack, spellings: PackSpellings, attempt: str) -> None:
        self._spellings, self._attempt = spellings, attempt
        manifest = pack.manifest
        self._keys = {folded(key): key for key in pack.strata}
        self._values: dict[str, list[str] | None] = dict.fromkeys(pack.strata)
        self._values |= {key.name: key.values for key in manifest.strata}
        self._declared = {"outcome": manifest.declared_outcomes(), "score": manifest.declared_scores()}
        self._ranges = {
            name: (ANY_NUMBER[0] if it.min is None else it.min, ANY_NUMBER[1] if it.max is None else it.max)
            for name, it in manifest.declared_scores().items()
        }
        self._labels, self._targets_are_meant = manifest.labels, manifest.is_qa
        self._targets: dict[str, set[str]] = {}
        self._pairs: set[tuple[str, str]] = set()
        self._own: dict[tuple[Hashable, str], str] = {}
        self._names: dict[str, set[str]] = {"outcome": set(), "score": set(), "cost": set()}

    def check_row(self, row: Row) -> None:
        names = self._names
        self.check_stratum(row.stratum)
        if not names["outcome"].issuperset(row.outcome):
            self._admit("outcome", row.outcome, row)
        if row.score:
            if not names["score"].issuperset(row.score):
                self._admit("score", row.score, row)
            for name, score in row.score.items():
                if score is not None:
                    self.check_number(name, score)
        if row.label:
            self.check_labels(row.label)
        if row.cost:
            if not names["cost"].issuperset(row.cost):
                self._admit("cost", row.cost, row)
            if max(map(abs, row.cost.values())) > MAX_MAGNITUDE:
                raise BadRow(f"a cost is beyond the limit of ±{MAX_MAGNITUDE:g}")

    def check_labels(self, labels: dict[str, Label]) -> None:
        for name, label in labels.items():
            if name not in self._targets:
                if self._labels and name not in self._labels:
                    raise BadRow(f"the manifest lists no label {name!r}{suggestion(name, self._labels)}")
                if len(self._targets) == MAX_NAMES:
                    raise BadRow(f"the pack has more than the limit of {MAX_NAMES:,} label names")
                self._refuse_respelled("the labels", ("labels",), name)
                self._targets[name] = set()
            if label.target not in (known := self._targets[name]):
                if len(known) == MAX_CLASSES:
                    raise BadRow(f"the label {name!r} has more than the limit of {MAX_CLASSES:,} classes")
                if not self._targets_are_meant:
                    self._refuse_respelled("the targets", ("label", name), label.target)
                known.add(label.target)

    def _refuse_respelled(self, what: str, key: Hashable, word: str) -> None:
        other, where = self._first_spelling(key, word)
        if other != word:
            raise BadRow(f"{what} {word!a} and {other!a}{where} {LOOKALIKE}")

    def check_number(self, name: str, value: float) -> None:
        low, high = self._ranges.get(name, ANY_NUMBER)
        if not low <= value <= high:
            raise BadRow(f"{name!r} is {value:g}, outside its range of {low:g} to {high:g}")

    def check_stratum(self, stratum: dict[str, str]) -> None:
        if self._pairs.issuperset(stratum.items()):
            return
        for key, value in stratum.items():
            if key not in self._values:
                if (meant := self._keys.get(folded(key))) and meant not in stratum:
                    raise BadRow(f"the stratum keys {key!r} and {meant!r} {LOOKALIKE}")
                continue
            if (listed := self._values[key]) is None:
                other, where = self._first_spelling(key, value)
                if other != value:
                    raise BadRow(f"the values {value!a} and {other!a}{where} of {key!r} {LOOKALIKE}")
            elif value not in listed:
                hint = suggestion(value, listed)
                raise BadRow(f"{value!r} is not a value that the manifest lists for {key!r}{hint}")
            self._pairs.add((key, value))

    def _first_spelling(self, key: Hashable, word: str) -> tuple[str, str]:
        subject = (key, folded(word))
        if (own := self._own.setdefault(subject, word)) != word:
            return own, ""
        return self._spellings.first(subject, word, self._attempt)

    def _admit(self, field: str, names: Collection[str], row: Row) -> None:
        known = self._names[field]
        for name in (name for name in names if name not in known):
            if len(known) == MAX_NAMES:
                raise BadRow(f"the pack has more than the limit of {MAX_NAMES:,} {field} names")
            if field != "cost":
                self._check_metric(field, name, row)
            known.add(name)

    def _check_metric(self, field: str, name: str, row: Row) -> None:
        other_field = "score" if field == "outcome" else "outcome"
        if name in self._names[other_field] or name in self._declared[other_field]:
            raise BadRow(f"{name!r} is under `{field}` here, and under `{other_field}` elsewhere")
        first_field, where = self._spellings.first(name, field, self._attempt)
        if first_field != field:
            raise BadRow(f"{name!r} is under `{field}` here, and under `{other_field}` elsewhere{where}")
        other, where = self._first_spelling(None, name)
        declared = self._declared["outcome"] | self._declared["score"]
        if other not in row.outcome and other not in row.score and not {name, other} <= declared.keys():
            raise BadRow(f"the names {name!r} and {other!r}{where} {LOOKALIKE}")
