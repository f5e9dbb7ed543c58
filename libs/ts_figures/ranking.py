"""Several packs in order of one figure, with every rank that the evidence leaves open."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from ts_core.problems import Problem, Refusal
from ts_figures import differences
from ts_figures.contrast import Contrast
from ts_figures.figure import Figure
from ts_figures.kinds.quantile import Quantile
from ts_figures.kinds.score import Score
from ts_figures.ranking_wording import in_words
from ts_format.records.estimates import Difference, Estimate
from ts_format.records.ranking import Latency, Note, Ranked, RankedPair, Ranking
from ts_rows import aligning, stopping
from ts_rows.packs import Pack
from ts_rows.pairing import Layout, Pairing
from ts_rows.samples import Sample

MAX_SYSTEMS = 500
COST, LATENCY = "usd", "latency_s"
USUAL_METRICS = ("correct", "pass")
"""What qa and promptfoo call an item's verdict."""


class Entry(NamedTuple):
    """A pack to be ranked. `name` is for a reader."""

    name: str
    sample: Sample
    pack: Pack


def entries_of(packs: Sequence[tuple[Sample, Pack]]) -> list[Entry]:
    """Each under the shortest kind of name that tells them all apart."""
    ids, sources = [pack.id for _, pack in packs], [sample.name for sample, _ in packs]
    both = [f"{source}:{pack_id}" for source, pack_id in zip(sources, ids, strict=True)]
    names = next((each for each in (ids, sources) if len(set(each)) == len(packs)), both)
    return [Entry(name, *each) for name, each in zip(names, packs, strict=True)]


def usual_metrics(figures: dict[str, Figure]) -> list[str]:
    """What to rank by when nobody says. There are several if that is not clear."""
    reported = {name: figure for name, figure in figures.items() if not figure.derived}
    # Latency, cost and faults such as a cut-off reply are seldom what is meant.
    wanted = [name for name, figure in reported.items() if figure.higher_is_better is not False]
    outcomes = [name for name in wanted if reported[name].kind == "rate"]
    return [name for name in USUAL_METRICS if name in reported][:1] or outcomes or wanted or list(reported)


def rank(entries: Sequence[Entry], metric: str, higher_is_better: bool | None = None) -> Ranking:
    """Those that lack the metric are left out, with a note. A direction may add to what the packs declare."""
    found = [differences.comparable(entry.pack).get(metric) for entry in entries]
    left_out = [entry.name for entry, figure in zip(entries, found, strict=True) if not figure]
    entries = [entry for entry, figure in zip(entries, found, strict=True) if figure]
    if not 2 <= len(entries) <= MAX_SYSTEMS:
        message = f"a ranking takes from 2 to {MAX_SYSTEMS} packs with {metric!r}, not {len(entries):,}"
        raise Refusal(Problem("which_packs", message))
    figure = _common(entries, list(filter(None, found)), higher_is_better)
    packs = stopping.on_items_due_in_all([entry.pack for entry in entries])
    aligned = aligning.on_all_items(packs, [*map(figure.counted, packs)])
    _refuse_strangers(entries, aligned, figure.of)
    wholes = [_whole(figure, each.pack, stopping.shared_m(packs)) for each in aligned]
    sign = -1 if figure.higher_is_better is False else 1
    points = [math.inf if each.point is None else -sign * each.point for each in wholes]
    order = sorted(range(len(entries)), key=lambda index: (points[index], entries[index].name))
    pairs = combinations([aligned[index].pack for index in order], 2)
    layouts = (Layout(Pairing(second, first), ()) for first, second in pairs)
    contest = Contest(figure.contrasts_among(layouts), len(order), sign > 0, stopping.shared_m(packs))
    systems = [
        _ranked(entries[index], wholes[index], aligned[index].lacks, contest, place)
        for place, index in enumerate(order)
    ]
    caveats = [Note(code="not_ranked", names=left_out)] if left_out else []
    caveats += _caveats(figure, entries, systems)
    return Ranking(
        **figure.described(),
        format="ts-ranking/1",
        higher_is_better=figure.higher_is_better,
        inputs={entry.sample.name: entry.sample.inputs for entry in entries},
        options=entries[0].pack.options,
        m=contest.m,
        systems=systems,
        pairs=[
            RankedPair(
                a=systems[a].name,
                b=systems[b].name,
                verdict=differences.verdict(difference, figure.higher_is_better),
                **{key: getattr(difference, key) for key in ("n", "missing", "point", "low", "high")},
            )
            for (b, a), difference in contest.differences.items()
        ],
        caveats=caveats,
        notes=in_words(caveats, metric),
    )


class Contest:
    """Who beats whom among `count` packs. `contrasts` has each pair in order: the first minus the second.

    A pack is shown not to be the best by one of its own comparisons, so only those must hold together.
    """

    def __init__(
        self, contrasts: Iterable[Contrast], count: int, upwards: bool = True, m: float = 1, cell: int = 0
    ) -> None:
        self.m = math.comb(count, 2) * m
        self.differences: dict[tuple[int, int], Difference] = {}
        self.best_rank, self.worst_rank, self.may_be_best = [1] * count, [count] * count, [True] * count
        for pair, contrast in zip(combinations(range(count), 2), contrasts, strict=True):
            self.differences[pair] = difference = contrast.bare(cell, self.m)
            if result := _winner_and_loser(pair, difference, upwards):
                self.worst_rank[result[0]] -= 1
                self.best_rank[result[1]] += 1
            elif any(self.may_be_best[place] for place in pair):
                result = _winner_and_loser(pair, contrast.bare(cell, (count - 1) * m), upwards)
            if result:
                self.may_be_best[result[1]] = False


def _winner_and_loser(pair: tuple[int, int], difference: Difference, upwards: bool) -> tuple[int, int] | None:
    verdict = differences.verdict(difference, upwards)
    return pair if verdict == "better" else pair[::-1] if verdict == "worse" else None


def _common(entries: Sequence[Entry], figures: Sequence[Figure], given: bool | None) -> Figure:
    """With whatever any pack declares."""
    common = figures[0]
    for entry, figure in zip(entries, figures, strict=True):
        common = differences.merged(common, figure, entry.pack)
    directions = {given, *(figure.higher_is_better for figure in figures)} - {None}
    if len(directions) > 1:
        who = "an option cannot override it" if given is not None else "the packs disagree"
        message = f"the direction of {common.name!r} is declared, and {who}"
        raise Refusal(Problem("direction_conflict", message))
    return replace(common, higher_is_better=directions.pop() if directions else None)


def _refuse_strangers(entries: Sequence[Entry], aligned: Sequence[aligning.Aligned], name: str) -> None:
    """Packs that answered different questions have no order, even where their ids happen to agree."""
    remedy = "name the packs of one data set as RUN:PACK_ID, or rank their average with --macro pack"
    data: dict[str, Entry] = {}
    for entry in entries:
        if (locked := entry.pack.locked) and locked.data:
            first = data.setdefault(entry.sample.name, entry)
            if first.pack.locked and first.pack.locked.data != locked.data:
                message = f"{first.name} and {entry.name} ask different data sets; {remedy}"
                raise Refusal(Problem("which_packs", message))
    fullest = min(range(len(entries)), key=lambda index: aligned[index].lacks)
    for entry, each in zip(entries, aligned, strict=True):
        if each.own.any() and not (each.own & aligned[fullest].own).any():
            message = f"{entries[fullest].name} and {entry.name} share no item with {name!r}; {remedy}"
            raise Refusal(Problem("which_packs", message))


def _whole(figure: Figure, pack: Pack, m: float = 1) -> Estimate:
    alone = Sample("", {pack.id: pack}, {}, None)
    return next(iter(replace(figure, pack_id=pack.id).estimates(alone, [()], m)))


def _ranked(entry: Entry, whole: Estimate, lacks: int, contest: Contest, place: int) -> Ranked:
    return Ranked(
        name=entry.name,
        source=entry.sample.name,
        pack_id=entry.pack.id,
        system=entry.pack.system,
        model=_model(entry),
        n=whole.n,
        missing=whole.missing,
        lacks=lacks,
        point=whole.point,
        low=whole.low,
        high=whole.high,
        best_rank=contest.best_rank[place],
        worst_rank=contest.worst_rank[place],
        may_be_best=contest.may_be_best[place],
        usd=_cost(entry.pack),
        latency_p95_s=_latency(entry.pack),
    )


def _model(entry: Entry) -> str | None:
    run, pack = entry.sample.run, entry.pack
    if run and run.lock and pack.system in run.lock.systems:
        model = run.lock.systems[pack.system].params.get("model")
        return model if isinstance(model, str) else None
    sources = run.sources.sources if run and run.sources else []
    models = {model for each in sources if pack.id in each.pack_ids for model in each.models}
    return models.pop() if len(models) == 1 else pack.system


def _cost(pack: Pack) -> float | None:
    """The score is the system's own cost. The rows' `cost` may also hold a judge's."""
    if COST in pack.scores:
        return _whole(Score(pack_id=pack.id, of=COST, range=(None, None)), pack).point
    total = pack.columns.cost.get(COST)
    return None if total is None else total / len(pack.columns.line)


def _latency(pack: Pack) -> Latency | None:
    if LATENCY not in pack.scores:
        return None
    found = _whole(
        Quantile(pack_id=pack.id, of=LATENCY, arguments={"q": 0.95}, range=pack.bounds(LATENCY)), pack
    )
    return None if found.point is None else Latency(point=found.point, low=found.low, high=found.high)


def _caveats(figure: Figure, entries: Sequence[Entry], systems: Sequence[Ranked]) -> Iterator[Note]:
    if lacking := [each.name for each in systems if each.lacks]:
        yield Note(code="lacks_items", names=lacking)
    if partial := [entry.name for entry in entries if entry.pack.not_due]:
        yield Note(code="not_due", names=partial)
    if len({entry.pack.pinned_data for entry in entries} - {None}) > 1:
        yield Note(code="different_data")
    if None in figure.range and (unbounded := [each.name for each in systems if each.missing]):
        yield Note(code="missing_without_range", names=unbounded)
    if figure.depends_on_load:
        yield Note(code="depends_on_load")
    if figure.higher_is_better is None:
        yield Note(code="no_direction")
