"""The items behind the counts `lost` and `gained`."""

from collections.abc import Iterator

from msgspec.structs import replace

from ts_compare.question import Question
from ts_core import cli
from ts_figures.differences import Pair
from ts_figures.mean import Mean
from ts_figures.mean_differences import MeanContrast
from ts_format.records.comparison import Changed, Compared, PackPair
from ts_format.records.row import DEFAULT_PACK, Row
from ts_rows.pairing import Layout, Pairing
from ts_rows.samples import Sample

MAX_QUOTED = 1000


def added(result: PackPair, pair: Pair, asked: Question, samples: tuple[Sample, Sample]) -> PackPair:
    return replace(
        result, listed=_with_texts(list(_changed(pair, result.differences, asked)), pair, *samples)
    )


def _changed(pair: Pair, compared: list[Compared], asked: Question) -> Iterator[Changed]:
    """For each metric, the largest change first."""
    layout, ids = Layout(Pairing(pair.a, pair.b), ()), list(pair.b.columns.ids)
    for name in _metrics(pair, compared, asked):
        (contrast,) = pair.figure(name).contrasts(pair.packs, [layout])
        assert isinstance(contrast, MeanContrast)
        for direction in asked.listed:
            found = contrast.moved(upwards=direction == "gained")
            for item, a, b in sorted(found, key=lambda each: (-abs(each[2] - each[1]), ids[each[0]])):
                yield Changed(metric=name, change=direction, item_id=ids[item], a=a, b=b)


def _metrics(pair: Pair, compared: list[Compared], asked: Question) -> list[str]:
    """Unless some are named, not latency, cost or faults, whose fall is nobody's loss."""
    means = [each for each in compared if not each.stratum and isinstance(pair.figure(each.metric), Mean)]
    named = [each for each in means if each.metric in asked.metrics or each.metric in asked.margins]
    own = [each for each in means if not pair.figure(each.metric).derived]
    usual = [each for each in own if each.higher_is_better is not False and not each.depends_on_load]
    if asked.metrics and not named:
        cli.misuse("--list needs a metric in which each item has a value of its own, such as an outcome")
    return [each.metric for each in named or usual or own]


def _with_texts(changes: list[Changed], pair: Pair, a: Sample, b: Sample) -> list[Changed]:
    """An id is often a hash, so the first items also get their question and what each side answered."""
    first = changes[:MAX_QUOTED]
    before, after = (
        _texts(*side, {each.item_id for each in first}) for side in ((a, pair.a.id), (b, pair.b.id))
    )
    quoted = []
    for each in first:
        (asked_a, answer_a), (asked_b, answer_b) = (
            side.get(each.item_id, ("", "")) for side in (before, after)
        )
        quoted.append(replace(each, prompt=asked_b or asked_a, answer_a=answer_a, answer_b=answer_b))
    return quoted + changes[MAX_QUOTED:]


def _texts(sample: Sample, pack_id: str, ids: set[str]) -> dict[str, tuple[str, str]]:
    """With replicates, an item has no one answer."""
    if not (sample.run and ids):
        return {}
    from ts_items import rows, transcripts, wording

    found: dict[str, Row] = {}
    for batch in rows.merged(sample.run, ids if len(ids) < 20 else ()):
        for row in batch:
            if row.item_id in ids and (row.pack_id or DEFAULT_PACK) == pack_id:
                found.setdefault(row.item_id, row)
    texts = list(transcripts.of(sample.run, list(found.values())))
    template = wording.SharedText(each.prompt for each in texts)
    once = len(sample.pack(pack_id).columns.replicate_numbers) == 1
    return {
        item: (template.gist(each.prompt, 80), wording.gist(each.answer or each.reply, 30) * once)
        for item, each in zip(found, texts, strict=True)
    }
