"""Every kind of figure. To add one, write its module here and list its class."""

from collections.abc import Sequence

from ts_core.problems import Problem, Refusal
from ts_figures.figure import Figure
from ts_figures.kinds import (
    attempts,
    auroc,
    classes,
    confidence,
    corrected,
    gaps,
    macro,
    outcome,
    quantile,
    score,
    summary,
)
from ts_figures.outline import Outline, pools
from ts_format.records.estimates import Described, Estimate

CLASSES: tuple[type[Figure], ...] = (
    outcome.Outcome,
    score.Score,
    attempts.PassAt,
    attempts.PassAll,
    confidence.Brier,
    confidence.ConfidentAndWrong,
    corrected.CorrectedRate,
    corrected.JudgeKappa,
    *classes.KINDS,
    auroc.Auroc,
    macro.Macro,
    quantile.Quantile,
    gaps.LargestGap,
    gaps.SmallestRatio,
    summary.Summary,
)
KINDS = {kind.figure: kind for kind in CLASSES}


def figures_in(packs: Sequence[Outline]) -> list[Figure]:
    """By pack and name."""
    single = [pack for pack in packs if not pack.parts]
    found = [figure for kind in CLASSES for figure in kind.in_packs(single)]
    found += (figure for pool in pools(packs) for kind in CLASSES for figure in kind.in_pool(pool))
    return sorted(found, key=lambda figure: (figure.pack_id, figure.name))


def kind_named(name: str) -> type[Figure]:
    if name not in KINDS:
        message = f"the estimates hold an unknown kind of figure, {name!r}; a newer release may know it"
        raise Refusal(Problem("unknown_figure", message))
    return KINDS[name]


def figure_of(estimate: Estimate) -> Figure:
    kind = kind_named(estimate.figure)
    return kind(
        pack_id=estimate.pack_id,
        of=estimate.of,
        arguments=estimate.arguments,
        range=kind.stored_range(estimate),
        higher_is_better=estimate.higher_is_better,
        depends_on_load=estimate.depends_on_load,
    )


def is_headline(number: Described) -> bool:
    return kind_named(number.figure).headline


def is_derived(number: Described) -> bool:
    return kind_named(number.figure).derived
