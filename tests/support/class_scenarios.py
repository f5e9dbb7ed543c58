"""Grids for the class figures, kappa and AUROC. support/scenarios.py lists them with the others."""

from functools import partial
from itertools import product

import numpy as np
from scipy import special, stats

from support.simulation import Trial, compared, estimated, estimates, limits, normal, pack
from ts_format.records.plan import Auroc
from ts_format.records.row import Label
from ts_rows.packs import Pack

SIZES = (20, 50, 200, 1000)
NOT_ASKED, MISSING = -2, -1


def labelled(targets, answers, count, clusters=None):
    """As `simulation.pack`, from the numbers of the classes. An answer may be NOT_ASKED or MISSING."""
    plain = pack(outcomes={"ok": np.ones(answers.shape)}, clusters=clusters, classes=["x"])
    pairs = product(map(str, range(count)), [None, *map(str, range(count))])
    labels = [{}, *({"x": Label(target=target, answer=answer)} for target, answer in pairs)]
    codes = np.where(answers == NOT_ASKED, 0, targets * (count + 1) + answers + 2)
    return Pack(
        plain.id, plain.columns._replace(label=codes.ravel(), labels=labels), plain.options, declared={}
    )


def _share(above, below):
    return above / np.where(below > 0, below, np.nan)


def _parts(table):
    return np.einsum("...ii->...i", table), table.sum(-1), table.sum(-2)


def _kappa(right, true, given):
    return 1 - _share(1 - right.sum(-1) / true.sum(-1), 1 - (true * given).sum(-1) / true.sum(-1) ** 2)


FROM_TABLE = {
    "precision(x=0)": lambda right, true, given: _share(right, given)[..., 0],
    "recall(x=0)": lambda right, true, given: _share(right, true)[..., 0],
    "f1(x=0)": lambda right, true, given: _share(2 * right, true + given)[..., 0],
    "macro_f1(x)": lambda right, true, given: np.nanmean(_share(2 * right, true + given), -1),
    "balanced_accuracy(x)": lambda right, true, given: np.nanmean(_share(right, true), -1),
    "kappa(x)": _kappa,
}


def value(metric, table):
    return FROM_TABLE[metric](*_parts(table))


def population(count, rarest, skill):
    """The chance of each target and answer. Class 0 is the rarest, and wrong answers are spread evenly."""
    shares = np.array([rarest, *[(1 - rarest) / (count - 1)] * (count - 1)])
    return shares[:, None] * np.where(np.eye(count), skill, (1 - skill) / (count - 1))


def delta_method(function, counts):
    """The textbook's interval for a function of multinomial shares. It has none where that is undefined."""
    size = counts.sum(tuple(range(1, counts.ndim)))
    shares = counts / size.reshape(-1, *[1] * (counts.ndim - 1))
    point, moments = function(shares), np.zeros((2, len(counts)))
    for place in np.ndindex(counts.shape[1:]):
        moved, weight = shares.copy(), shares[:, *place]
        moved[:, *place] += 1e-7 * (weight > 0)
        slope = (function(moved) - point) / 1e-7
        moments += weight * slope, weight * slope**2
    return np.nan_to_num(normal(point, np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0) / size)), nan=-9)


def tabulated(count, *columns):
    """Each sample's table of the rows that have an answer."""
    columns = np.broadcast_arrays(*columns)
    sample, seen = np.indices(columns[0].shape)[0], columns[-1] >= 0
    table = np.zeros((len(sample), *[count] * len(columns)))
    np.add.at(table, (sample[seen], *(column[seen] for column in columns)), 1)
    return table


def trial(metric, table, targets, answers, clusters=None):
    count = len(table)
    ours = limits(estimates(labelled(targets, answers, count, clusters), metric))
    return Trial(
        value(metric, table), ours, delta_method(partial(value, metric), tabulated(count, targets, answers))
    )


def independent_items(metric, counts, rng, samples):
    for n, count, rarest, skill in product(SIZES, counts, (0.05, 0.2, None), (0.6, 0.9, 0.99)):
        table = population(count, rarest or 1 / count, skill)
        yield trial(metric, table, *np.divmod(rng.choice(count**2, (samples, n), p=table.ravel()), count))


def _answers(rng, targets, count, chance, shape):
    wrong = (targets + rng.integers(1, count, shape)) % count
    return np.where(rng.random(shape) < chance, targets, wrong)


def _designs(rng, samples, skill):
    """Each row's chance of being right, the rows that are not asked, and the items' clusters."""
    sizes = np.resize([2, 3, 5, 10, 30], 15)
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    shape = samples, len(clusters)
    yield rng.beta(2 * skill, 2 - 2 * skill, (samples, len(sizes)))[:, clusters, None], False, clusters
    # Items have from one to five rows, so their rows weigh unequally.
    unasked = np.arange(5) >= rng.integers(1, 6, (*shape, 1))
    yield np.broadcast_to(rng.beta(skill, 1 - skill, (*shape, 1)), unasked.shape), unasked, None


def dependent_rows(rng, samples):
    for count, skill in product((2, 4), (0.7, 0.95)):
        table = population(count, 0.15, skill)
        for (chance, unasked, clusters), lost in product(_designs(rng, samples, skill), (0, 0.3)):
            targets = rng.choice(count, (*chance.shape[:2], 1), p=table.sum(1))
            answers = _answers(rng, targets, count, chance, chance.shape)
            answers[(answers != targets) & (rng.random(answers.shape) < lost)] = MISSING
            answers = np.where(unasked, NOT_ASKED, answers)
            simulated, counts = (
                labelled(targets, answers, count, clusters),
                tabulated(count, targets, answers),
            )
            for metric in FROM_TABLE:
                plain = delta_method(partial(value, metric), counts)
                yield Trial(value(metric, table), limits(estimates(simulated, metric)), plain)


def paired_f1(rng, samples):
    def change(joint):
        return value("f1(x=0)", joint.sum(-2)) - value("f1(x=0)", joint.sum(-1))

    for n, rarest, (before, after), redrawn in product(
        SIZES, (0.1, 0.4), ((0.8, 0.8), (0.85, 0.97)), (0.2, 1)
    ):
        targets = (rng.random((samples, n)) >= rarest).astype(int)
        a, fresh = (_answers(rng, targets, 2, skill, targets.shape) for skill in (before, after))
        b = np.where(rng.random(a.shape) < redrawn, fresh, a)
        low, high = (
            value("f1(x=0)", population(2, rarest, s)) for s in (before, before + redrawn * (after - before))
        )
        ours = compared(labelled(targets, a, 2), labelled(targets, b, 2), "f1(x=0)")
        yield Trial(high - low, ours, delta_method(change, tabulated(2, targets, a, b)))


def _delong(passed, scores):
    """Rows that are not asked have a NaN score."""
    sides = [np.where(chosen, scores, np.nan).reshape(len(scores), -1) for chosen in (passed, ~passed)]
    rank = partial(stats.rankdata, axis=1, nan_policy="omit")
    together, sizes = rank(scores.reshape(len(scores), -1)), [np.isfinite(each).sum(1) for each in sides]
    places = [
        _share(together - rank(own), other[:, None]) for own, other in zip(sides, sizes[::-1], strict=True)
    ]
    means = [_share(np.nansum(each, 1), size) for each, size in zip(places, sizes, strict=True)]
    variance = sum(
        _share(np.nansum((each - mean[:, None]) ** 2, 1), size * (size - 1))
        for each, mean, size in zip(places, means, sizes, strict=True)
    )
    return np.nan_to_num(normal(means[0], np.sqrt(variance)), nan=-9)


def _ranked(area, passed, noise, unasked=False, clusters=None):
    passed = np.broadcast_to(passed, noise.shape)
    scores = noise + np.sqrt(2) * special.ndtri(area) * passed
    arrays = {"outcomes": {"ok": passed.astype(float)}, "scores": {"s": np.where(unasked, np.inf, scores)}}
    ours = estimated("auroc(s)", **arrays, clusters=clusters, auroc=[Auroc(score="s", outcome="ok")])
    return Trial(area, ours, _delong(passed, np.where(unasked, np.nan, scores)))


def auroc(rng, samples):
    for n, share, area in product(SIZES, (0.05, 0.2, 0.5), (0.5, 0.8, 0.95, 0.99)):
        yield _ranked(area, rng.random((samples, n)) < share, rng.normal(size=(samples, n)))


def dependent_auroc(rng, samples):
    for area, share in product((0.7, 0.95), (0.2, 0.5)):
        for chance, unasked, clusters in _designs(rng, samples, 0.5):
            common = rng.normal(size=(*chance.shape[:2], 1))
            common = common if clusters is None else common[:, clusters]
            noise = (common + rng.normal(size=chance.shape)) / np.sqrt(2)
            yield _ranked(area, rng.random(common.shape) < share, noise, unasked, clusters)


SCENARIOS = {
    "Precision": partial(independent_items, "precision(x=0)", [2]),
    "Recall": partial(independent_items, "recall(x=0)", [2]),
    "F1": partial(independent_items, "f1(x=0)", [2]),
    "Macro-F1, 2 to 10 classes": partial(independent_items, "macro_f1(x)", [2, 4, 10]),
    "Balanced accuracy": partial(independent_items, "balanced_accuracy(x)", [2, 4, 10]),
    "Kappa": partial(independent_items, "kappa(x)", [2, 4, 10]),
    "Those six: unequal replicates or clusters, missing answers": dependent_rows,
    "Paired F1": paired_f1,
    "AUROC": auroc,
    "AUROC: unequal replicates or clusters": dependent_auroc,
}
