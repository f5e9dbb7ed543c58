"""A comparison as text for people: for the terminal, or in Markdown for a pull request."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from ts_core import cli, table
from ts_figures import kinds, wording
from ts_format.records.comparison import Changed, Compared, Comparison, NoWorse, PackPair

Table = tuple[list[str], list[tuple[str, ...]], Collection[str]]
"""The header, the rows, and the headings of those columns that align to the right."""
LISTED_IN_MARKDOWN = 50
"""GitHub refuses a comment of more than 65,536 characters."""


def render(comparison: Comparison, a: str, b: str, named: Collection[str]) -> str:
    """Figures that are not headlines are shown only if they were `named`."""
    blocks = []
    for pair in comparison.pairs:
        shown, notes = _shown(pair, named)
        lines = [heading(pair, a, b), *([table.render(*_differences(shown))] if shown else []), *notes]
        blocks.append("\n".join([*lines, *map(gate, pair.gates)]))
        blocks += [f"{title}\n{table.render(*_items(pair, items))}" for title, items in _lists(pair)]
    return cli.printable("\n\n".join(filter(None, [*blocks, "\n".join(comparison.notes)])))


def in_markdown(comparison: Comparison, a: str, b: str, named: Collection[str]) -> str:
    text, blocks = table.markdown_text, []
    for pair in comparison.pairs:
        shown, notes = _shown(pair, named)
        blocks += [f"{'✅' if each.met else '❌'} **{text(gate(each))}**" for each in pair.gates]
        blocks += [text(heading(pair, a, b)), table.markdown(*_differences(shown)) if shown else ""]
        blocks += map(text, notes)
        for title, items in _lists(pair):
            cut = f", of which the first {LISTED_IN_MARKDOWN}" * (len(items) > LISTED_IN_MARKDOWN)
            blocks += [f"**{text(title)}**{cut}", table.markdown(*_items(pair, items[:LISTED_IN_MARKDOWN]))]
    return "\n\n".join(filter(None, [*blocks, *map(text, comparison.notes)]))


def heading(pair: PackPair, a: str, b: str) -> str:
    return f"A is {a}:{pair.a}, B is {b}:{pair.b}"


def _shown(pair: PackPair, named: Collection[str]) -> tuple[list[Compared], list[str]]:
    shown = [each for each in pair.differences if kinds.is_headline(each) or each.metric in named]
    hidden = len(pair.differences) - len(shown)
    more = f"{wording.count(hidden, 'more difference')}: see --metric NAME, or --json for all"
    return shown, [more] * bool(hidden) + pair.notes


def _differences(compared: list[Compared]) -> Table:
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
    return _table(columns, columns.keys() - {"metric", "stratum", "95% interval", "verdict"})


def _lists(pair: PackPair) -> Iterator[tuple[str, list[Changed]]]:
    for (metric, change), group in groupby(pair.listed, lambda each: (each.metric, each.change)):
        items = list(group)
        yield f"{metric}: {change} {wording.count(len(items), 'item')}", items


def _items(pair: PackPair, items: Sequence[Changed]) -> Table:
    is_rate = next(each.kind for each in pair.differences if each.metric == items[0].metric) == "rate"
    words = {1.0: "true", 0.0: "false"} if is_rate and all({c.a, c.b} == {0, 1} for c in items) else {}
    columns = {
        "item": [each.item_id for each in items],
        "A": [words.get(each.a) or f"{each.a:.6g}" for each in items],
        "B": [words.get(each.b) or f"{each.b:.6g}" for each in items],
        "A answered": [each.answer_a for each in items],
        "B answered": [each.answer_b for each in items],
        "prompt": [each.prompt for each in items],
    }
    return _table({name: cells for name, cells in columns.items() if any(cells)}, ())


def _table(columns: dict[str, list[str]], right: Collection[str]) -> Table:
    return list(columns), list(zip(*columns.values(), strict=True)), right


def gate(asked: NoWorse) -> str:
    claim = f"no worse than A on {asked.metric}" + (f", within {asked.margin:g}" if asked.margin else "")
    if asked.dropped:
        claim += f", allowing for the {wording.count(asked.dropped, 'item')} of A that it lacks"
        claim += "" if asked.met else "; --shared-only ignores those"
    return f"pass: B is {claim}" if asked.met else f"fail: B is not shown to be {claim}"
