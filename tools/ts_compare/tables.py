"""A comparison as text for people."""

from collections.abc import Collection

from ts_core import cli, table
from ts_figures import kinds, wording
from ts_format.records.comparison import Compared, Comparison, NoWorse, PackPair


def render(comparison: Comparison, a: str, b: str, named: Collection[str]) -> str:
    """Figures that are not headlines are shown only if they were `named`."""
    blocks = [_pair(pair, a, b, named) for pair in comparison.pairs]
    return cli.printable("\n\n".join(block for block in [*blocks, "\n".join(comparison.notes)] if block))


def _pair(pair: PackPair, a: str, b: str, named: Collection[str]) -> str:
    heading = f"A is {a}:{pair.a}, B is {b}:{pair.b}"
    shown = [each for each in pair.differences if kinds.is_headline(each) or each.metric in named]
    rows = [_table(shown)] if shown else []
    if hidden := len(pair.differences) - len(shown):
        rows.append(f"{wording.count(hidden, 'more difference')}: see --metric NAME, or --json for all")
    return "\n".join([heading, *rows, *pair.notes, *map(_gate, pair.gates)])


def _table(compared: list[Compared]) -> str:
    compared = sorted(compared, key=kinds.is_derived)
    shown = [wording.with_interval(each.kind, each.point, each.low, each.high, "+") for each in compared]
    columns = {"metric": [each.metric for each in compared]}
    if any(each.stratum for each in compared):
        columns["stratum"] = [wording.cell(each.stratum) for each in compared]
    columns["A"] = [wording.value(each.kind, each.a) for each in compared]
    columns["B"] = [wording.value(each.kind, each.b) for each in compared]
    columns["B - A"] = [point for point, _ in shown]
    columns["95% interval"] = [interval for _, interval in shown]
    columns["n"] = [str(each.n) for each in compared]
    columns["gained"] = ["" if each.gained is None else str(each.gained) for each in compared]
    columns["lost"] = ["" if each.lost is None else str(each.lost) for each in compared]
    columns["unpaired"] = [str(each.only_a + each.only_b) for each in compared]
    if any(each.missing for each in compared):
        columns["missing"] = [str(each.missing) for each in compared]
    columns["verdict"] = [each.verdict for each in compared]
    right = columns.keys() - {"metric", "stratum", "95% interval", "verdict"}
    return table.render(list(columns), list(zip(*columns.values(), strict=True)), right)


def _gate(gate: NoWorse) -> str:
    claim = f"no worse than A on {gate.metric}" + (f", within {gate.margin:g}" if gate.margin else "")
    if gate.dropped:
        claim += f", allowing for the {wording.count(gate.dropped, 'item')} of A that it lacks"
        claim += "" if gate.met else "; --shared-only ignores those"
    return f"pass: B is {claim}" if gate.met else f"fail: B is not shown to be {claim}"
