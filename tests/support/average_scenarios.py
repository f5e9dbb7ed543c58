"""Grids for macro averages, quantiles, gaps and ranks. support/scenarios.py lists them with the others."""

from functools import partial
from itertools import combinations, permutations, product

import numpy as np
from msgspec.structs import replace

from support.simulation import Trial, estimated, estimates, limits, mean_and_error, normal, pack
from ts_figures.differences import Pair
from ts_figures.kinds.gaps import LargestGap, SmallestRatio
from ts_figures.ranking import Contest
from ts_format.records.estimates import OneStratum, Strata
from ts_format.records.plan import Analysis, Macro, Quantile
from ts_rows.packs import Pack
from ts_rows.pairing import Layout, Pairing
from ts_stats import gaps
from ts_stats.arithmetic import Interval

MACRO = "macro(x by group)"
LAYOUTS = ((5, 5), (5, 20, 100), (10,) * 10, (30, 300), (20, 100, 400))
SPREADS = ((0.5, 0.5), (0.3, 0.9), (0.85, 0.95), (0.02, 0.2), (0.97, 0.99))
"""The lowest and the highest rate among the strata."""


def stratified(x, sizes, weights=None, clusters=None):
    """As `simulation.pack`, with the items of each sample in strata of these sizes."""
    plain, count = pack(outcomes={"x": x}, clusters=clusters), len(sizes)
    columns = plain.columns
    group = np.repeat(np.arange(count), sizes)[columns.items.index % sum(sizes)]
    strata = [sample | {"group": str(number)} for sample in columns.strata for number in range(count)]
    columns = columns._replace(stratum=columns.stratum * count + group, strata=strata)
    named = {str(number): weight for number, weight in enumerate([1] * count if weights is None else weights)}
    analysis = Analysis(macro=[Macro(by="group", weights=named)])
    return Pack(plain.id, columns, plain.options, declared={}, analysis=analysis)


def weighted_textbook(x, sizes, weights):
    means, errors = np.stack([mean_and_error(part) for part in np.split(x, np.cumsum(sizes)[:-1], 1)], -1)
    return normal(means @ weights, np.sqrt(errors**2 @ weights**2))


def macro(weigh, rng, samples):
    for sizes, spread in product(LAYOUTS, SPREADS):
        rates = np.linspace(*spread, len(sizes))
        x = (rng.random((samples, sum(sizes))) < np.repeat(rates, sizes)) * 1.0
        for weights in weigh(len(sizes)):
            weights = weights / weights.sum()
            ours = estimates(stratified(x, sizes, weights), MACRO)
            yield Trial(rates @ weights, limits(ours), weighted_textbook(x, sizes, weights))


def equal(count):
    return [np.ones(count)]


def unequal(count):
    """Most of the weight on the smallest stratum, and then on the largest."""
    return np.geomspace(10, 1, count), np.geomspace(1, 10, count)


def dependent(rng, samples, chances, replicates, size, lost):
    """Flips that are alike within an item and a cluster of `size`, of which failures are `lost`."""
    shared = np.repeat(rng.random((samples, len(chances) // size, 1)), size, axis=1)
    own = rng.random((samples, len(chances), replicates))
    x = (np.where(rng.random(own.shape) < 0.6, shared, own) < chances[:, None]) * 1.0
    x[(x == 0) & (rng.random(x.shape) < lost)] = np.nan
    return x, np.arange(len(chances)) // size if size > 1 else None


DESIGNS = ((3, 1, 0), (1, 5, 0), (1, 1, 0.2), (2, 5, 0.1))


def dependent_macro(rng, samples):
    for sizes, design in product(((20, 40), (20, 50, 150)), DESIGNS):
        rates, weights = np.linspace(0.6, 0.9, len(sizes)), np.full(len(sizes), 1 / len(sizes))
        x, clusters = dependent(rng, samples, np.repeat(rates, sizes), *design)
        ours = limits(estimates(stratified(x, sizes, clusters=clusters), MACRO))
        yield Trial(rates.mean(), ours, weighted_textbook(x, sizes, weights))


def paired_macro(rng, samples):
    for sizes, (gain, loss), weigh in product(
        LAYOUTS[:4], ((0.02, 0), (0.1, 0.05), (0.2, 0.2)), (equal, unequal)
    ):
        weights = weigh(len(sizes))[0] / weigh(len(sizes))[0].sum()
        luck = rng.random((samples, sum(sizes)))
        a, b = (luck < 0.7) * 1.0, ((luck >= loss) & (luck < 0.7 + gain)) * 1.0
        sides = [stratified(x, sizes, weights) for x in (a, b)]
        (contrast,) = Pair(*sides).figure(MACRO).contrasts(sides, [Layout(Pairing(*sides), ("sample",))])
        ours = limits([contrast.at(cell, 1) for cell in range(samples)])
        yield Trial(gain - loss, ours, weighted_textbook(b - a, sizes, weights))


def quantile(rng, samples):
    designs = [(n, 1, 1) for n in (10, 30, 100, 400)] + [(100, 3, 1), (200, 1, 5)]
    for (n, replicates, size), q in product(designs, (0.1, 0.5, 0.95)):
        shared = np.repeat(rng.random((samples, n // size, 1)), size, axis=1)
        own = rng.random((samples, n, replicates))
        x = -np.log(1 - np.where(rng.random(own.shape) < 0.6, shared, own))
        clusters = np.arange(n) // size if size > 1 else None
        asked = [Quantile(score="x", q=q)]
        ours = estimated(
            f"p{100 * q:g}(x)", scores={"x": x}, clusters=clusters, quantile=asked, ranges={"x": (0, None)}
        )
        shares = np.clip(normal(q, np.sqrt(q * (1 - q) / (n * replicates))), 0, 1)
        yield Trial(-np.log(1 - q), ours, np.quantile(x.reshape(samples, -1), shares, axis=1).T)


def strata_drawn(rng, samples, sizes, rates):
    """For each stratum: the product's estimates, and the textbook's points and errors."""
    drawn = [(rng.random((samples, n)) < rate) * 1.0 for n, rate in zip(sizes, rates, strict=True)]
    ours = zip(*(estimates(pack(outcomes={"x": x}), "x") for x in drawn), strict=True)
    return list(ours), *np.stack([mean_and_error(x) for x in drawn], -1)


def textbook_contrast(contrast, a, b, a_error, b_error):
    if contrast is gaps.GAP:
        return normal(a - b, np.hypot(a_error, b_error))
    with np.errstate(all="ignore"):
        return np.nan_to_num(normal(a / b, np.hypot(a_error, a / b * b_error) / b), posinf=0, neginf=0)


def two_strata(contrast, rng, samples):
    pairs = ((0.5, 0.5), (0.6, 0.9), (0.95, 0.99), (0.1, 0.3), (0.3, 0.05))
    for sizes, rates in product(((10, 10), (20, 200), (100, 30), (300, 300)), pairs):
        cells, points, errors = strata_drawn(rng, samples, sizes, rates)
        ends = (
            [gaps.ends(Interval(c.point, c.point), Interval(c.low, c.high)) for c in two] for two in cells
        )
        ours = np.array([contrast.limits(a, b, shared=False) for a, b in ends])
        yield Trial(contrast.between(*rates), ours, textbook_contrast(contrast, *points.T, *errors.T))


def extremes(kind, rng, samples):
    figure = kind(pack_id="", of="x", arguments={"by": "group", "min_n": 30})
    for sizes, spread in product(((30, 30), (30, 100, 300), (50,) * 6), SPREADS):
        rates = np.linspace(*spread, len(sizes))
        cells, points, errors = strata_drawn(rng, samples, sizes, rates)
        ours = []
        for own in cells:
            each = (
                OneStratum(value="", n=c.n, rows=c.rows, missing=0, point=c.point, parameters=c.parameters)
                for c in own
            )
            stored = Strata(range=(0, 1), cells=tuple(each), shared=False, complete=True)
            ours.append(figure.limits(replace(own[0], parameters=stored), 1))
        order = np.argsort(points)[:, [0, -1] if kind is SmallestRatio else [-1, 0]]
        chosen = (np.take_along_axis(each, order, 1).T for each in (points, errors))
        truth = spread[0] / spread[1] if kind is SmallestRatio else spread[1] - spread[0]
        yield Trial(truth, np.array(ours), textbook_contrast(kind.contrast, *next(chosen), *next(chosen)))


def rankings(only_the_best, rng, samples):
    """The first system is truly the best, if only by a hair."""
    for (count, n), step in product(((3, 30), (3, 300), (6, 100)), (1e-9, 0.02, 0.1)):
        hard = rng.random((samples, n))
        luck = [np.where(rng.random(hard.shape) < 0.7, hard, rng.random(hard.shape)) for _ in range(count)]
        x = [(each < 0.85 - step * place) * 1.0 for place, each in enumerate(luck)]
        packs = [pack(outcomes={"x": each}) for each in x]
        layouts = [Layout(Pairing(b, a), ("sample",)) for a, b in combinations(packs, 2)]
        contrasts = list(Pair(*packs[:2]).figure("x").contrasts_among(layouts))
        contests = [Contest(contrasts, count, cell=cell) for cell in range(samples)]
        beats = np.zeros((samples, count, count), bool)
        for i, j in permutations(range(count), 2):
            beats[:, i, j] = normal(*mean_and_error(x[i] - x[j]))[:, 0] > 0
        theirs = np.stack([1 + beats.sum(1), count - beats.sum(2)], -1)
        if only_the_best:
            ours = np.array([[2 - each.may_be_best[0], each.worst_rank[0]] for each in contests])
            yield Trial(1, ours, theirs[:, 0])
        else:
            ours = np.array([[*zip(each.best_rank, each.worst_rank, strict=True)] for each in contests])
            yield Trial(np.arange(1, count + 1), ours, theirs)


SCENARIOS = {
    "Macro average": partial(macro, equal),
    "Macro average, unequal weights": partial(macro, unequal),
    "Macro average with replicates, clusters or lost failures": dependent_macro,
    "Paired macro average": paired_macro,
    "Quantile": quantile,
    "Gap of two strata": partial(two_strata, gaps.GAP),
    "Ratio of two strata": partial(two_strata, gaps.RATIO),
    "Largest gap": partial(extremes, LargestGap),
    "Smallest ratio": partial(extremes, SmallestRatio),
    "All ranks at once": partial(rankings, False),
    "May be best": partial(rankings, True),
}
