"""From the command line to the packs to rank, and the metric to rank them by."""

from collections import Counter
from collections.abc import Sequence

from ts_core import cli
from ts_core.problems import Problem, Refusal, suggestion
from ts_figures import options as choices
from ts_figures import outline, ranking
from ts_figures.figure import Figure
from ts_format.records.estimates import Options
from ts_rows import operands

USUAL_METRIC = "correct"


def entries_and_metric(
    given: Sequence[str], options: Options, metric: str | None
) -> tuple[list[ranking.Entry], str]:
    sides = operands.load(given, options)
    packs = [(side.sample, pack) for side in sides for pack in side.packs.values()]
    if twice := [pack for pack, count in Counter(pack for _, pack in packs).items() if count > 1]:
        cli.misuse(f"the pack {twice[0].id} of {twice[0].columns.path} is named twice")
    choices.check(options, [outline.from_rows(pack) for _, pack in packs])
    figures = {name: figure for _, pack in packs for name, figure in ranking.rankable(pack).items()}
    metric = metric or _default(figures)
    if metric not in figures:
        message = f"no pack has a metric {metric!r} that can be ranked{suggestion(metric, figures)}"
        raise Refusal(Problem("unknown_metric", message))
    return ranking.entries_of(packs), metric


def _default(figures: dict[str, Figure]) -> str:
    reported = {name: figure for name, figure in figures.items() if not figure.derived}
    # Latency, cost and faults such as a cut-off reply are seldom what is meant.
    wanted = [name for name, figure in reported.items() if figure.higher_is_better is not False]
    outcomes = [name for name in wanted if reported[name].kind == "rate"]
    for names in ([USUAL_METRIC] * (USUAL_METRIC in reported), outcomes, wanted, list(reported)):
        if len(names) == 1:
            return names[0]
    if not reported:
        raise Refusal(Problem("no_values", "no row has an outcome or a score"))
    raise cli.Misuse(f"say what to rank by with --metric: {', '.join(sorted(figures))}")
