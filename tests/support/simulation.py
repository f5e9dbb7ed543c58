"""Draw many samples at once, and put them through the product's own estimators as the strata of one pack."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ts_figures.differences import Pair
from ts_figures.estimates import figures_of
from ts_format.records.estimates import Options
from ts_rows import reading
from ts_rows.columns import NO_CLUSTER
from ts_rows.groups import Groups
from ts_rows.ids import Ids
from ts_rows.packs import Pack
from ts_rows.samples import Sample
from ts_stats.arithmetic import between


class Trial(NamedTuple):
    """One point of a grid. `ours` and `textbook` hold the two limits of each sample along their last axis."""

    truth: float
    ours: np.ndarray
    textbook: np.ndarray


@cache
def _ids(prefix, count):
    ids = Ids()
    ids.extend([f"{prefix}{number}" for number in range(count)])
    return ids


def pack(*, outcomes=None, scores=None, confidence=None, clusters=None, prefix="", **options):
    """Each array is indexed by sample, item and, if it has a third axis, replicate."""
    named = (outcomes or {}) | (scores or {})
    samples, items, replicates = np.atleast_3d(next(iter(named.values()))).shape
    row = np.arange(samples * items * replicates)
    cluster = np.full(items, NO_CLUSTER) if clusters is None else clusters
    columns = reading.no_rows("simulation")._replace(
        line=row,
        items=Groups(row // replicates, samples * items),
        ids=_ids(prefix, samples * items),
        replicates=Groups(row % replicates, replicates),
        replicate_numbers=list(range(replicates)),
        stratum=row // (items * replicates),
        strata=[{"sample": f"{number:07}"} for number in range(samples)],
        cluster=np.tile(cluster, samples),
        cluster_names=[f"{prefix}{number}" for number in range(cluster.max() + 1)],
        outcomes={name: values.ravel() for name, values in (outcomes or {}).items()},
        scores={name: values.ravel() for name, values in (scores or {}).items()},
        label=np.zeros(len(row), int),
        confidence=None if confidence is None else confidence.ravel(),
        blank=np.zeros(len(row), bool),
    )
    return Pack("simulated", columns, Options(by=["sample"], **options), declared={})


def estimates(simulated, metric, m=1):
    (figure,) = (each for each in figures_of([simulated]) if each.name == metric)
    return list(figure.estimates(Sample("", {simulated.id: simulated}, {}, None), [("sample",)], m))


def limits(figures):
    return np.array([between(figure.low, figure.high) for figure in figures])


def estimated(metric, **arrays):
    return limits(estimates(pack(**arrays), metric))


def compared(a, b, metric, m=1):
    return limits(Pair(a, b).differences([metric], m))[1:]


def normal(point, error):
    return np.stack([point - 1.96 * error, point + 1.96 * error], axis=-1)


def mean_and_error(values):
    """Over the items of each sample, leaving out NaN."""
    items = np.atleast_3d(values).mean(axis=2)
    return np.nanmean(items, axis=1), np.nanstd(items, axis=1, ddof=1) / np.sqrt(
        np.isfinite(items).sum(axis=1)
    )


def textbook(values):
    return normal(*mean_and_error(values))


def coverage(truth, intervals):
    """Where a sample has several intervals, all must hold."""
    holds = (intervals[..., 0] <= truth) & (truth <= intervals[..., 1])
    return holds.reshape(len(holds), -1).all(axis=1).mean()


def relative_width(trial):
    ours, theirs = (np.median(np.diff(intervals)) for intervals in (trial.ours, trial.textbook))
    return ours / theirs if theirs else np.inf
