"""A comparison as test cases, for JUnit XML."""

from collections.abc import Collection, Iterator

from ts_compare import tables
from ts_figures import kinds, wording
from ts_format import junit
from ts_format.records.comparison import Compared, Comparison, PackPair

ITEMS_NAMED = 50


def in_junit(comparison: Comparison, a: str, b: str, named: Collection[str]) -> str:
    """With gates, each is a case. Without, each metric is one, which fails if B is shown to be worse."""
    has_gates = any(pair.gates for pair in comparison.pairs)
    suites = [
        junit.Suite(
            pair.b,
            list(_gates(pair) if has_gates else _metrics(pair, named)),
            [tables.heading(pair, a, b), *pair.notes, *comparison.notes],
        )
        for pair in comparison.pairs
    ]
    return junit.render("ts-compare", suites)


def _gates(pair: PackPair) -> Iterator[junit.Case]:
    for gate in pair.gates:
        figures = [
            _said(pair, each) for each in pair.differences if each.metric == gate.metric and not each.stratum
        ]
        yield junit.Case(
            gate.metric, "passed" if gate.met else "failure", ". ".join([tables.gate(gate), *figures])
        )


def _metrics(pair: PackPair, named: Collection[str]) -> Iterator[junit.Case]:
    for each in pair.differences:
        if not each.stratum and (kinds.is_headline(each) or each.metric in named):
            undecidable = each.higher_is_better is None or each.depends_on_load
            yield junit.Case(
                each.metric,
                "failure" if each.verdict == "worse" else "skipped" if undecidable else "passed",
                _said(pair, each),
            )


def _said(pair: PackPair, each: Compared) -> str:
    point, interval = wording.with_interval(each.kind, each.point, each.low, each.high, "+")
    a, b = (wording.value(each.kind, side) for side in (each.a, each.b))
    said = f"A {a}, B {b}, B - A {point} ({interval}): {each.verdict}"
    for change in ("lost", "gained"):
        if ids := [c.item_id for c in pair.listed if (c.metric, c.change) == (each.metric, change)]:
            said += f"; {change} {len(ids):,}: {', '.join(ids[:ITEMS_NAMED])}" + ", ..." * (
                len(ids) > ITEMS_NAMED
            )
    return said
