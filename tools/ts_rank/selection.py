"""From the command line to the packs to rank, and the metric to rank them by."""

from collections import Counter
from collections.abc import Sequence

from ts_core import cli
from ts_core.problems import Problem, Refusal, suggestion
from ts_figures import options as choices
from ts_figures import outline, ranking
from ts_figures.differences import comparable
from ts_figures.figure import Figure
from ts_figures.kinds.macro import Macro
from ts_figures.of_mean import WITH_A_RANGE
from ts_format.pools import PACK_KEY
from ts_format.records.estimates import Options
from ts_rows import operands, pooling


def entries_and_metric(
    given: Sequence[str], options: Options, metric: str | None
) -> tuple[list[ranking.Entry], str]:
    sides = operands.load(given, options)
    packs = [(side.sample, pack) for side in sides for pack in side.packs.values()]
    if twice := [pack for pack, count in Counter(pack for _, pack in packs).items() if count > 1]:
        cli.misuse(f"the pack {twice[0].id} of {twice[0].columns.path} is named twice")
    pools = [
        (sample, pool)
        for sample in {side.sample.name: side.sample for side in sides}.values()
        for pool in pooling.pools_of([pack for own, pack in packs if own is sample])
    ]
    choices.check(options, [outline.from_rows(pack) for _, pack in packs + pools])
    figures = {name: figure for _, pack in packs + pools for name, figure in comparable(pack).items()}
    metric = _averaged(metric or _default(figures), options, figures)
    if metric not in figures:
        message = f"no pack has a metric {metric!r} that can be ranked{suggestion(metric, figures)}"
        raise Refusal(Problem("unknown_metric", message))
    if any(metric in comparable(pool) for _, pool in pools):
        pooled = {part for _, pool in pools for part in pool.parts}
        packs = pools + [(sample, pack) for sample, pack in packs if pack not in pooled]
    return ranking.entries_of(packs), metric


def _averaged(metric: str, options: Options, figures: dict[str, Figure]) -> str:
    """With --macro, an outcome or a score stands for its average."""
    if not options.macro or metric not in figures or figures[metric].derived:
        return metric
    if len(options.macro) > 1:
        cli.misuse("give --macro only once")
    (key,) = options.macro
    average = Macro(pack_id="", of=metric, arguments={"by": key}).name
    if average not in figures:
        if None in figures[metric].range:
            cli.misuse(f"--macro {key} needs {WITH_A_RANGE}; give --range {metric}=LO:HI")
        if key == PACK_KEY:
            cli.misuse(f"--macro {key} needs two packs of one system that have {metric!r} with one range")
        cli.misuse(f"--macro {key}: no pack that has {metric!r} has that stratum key")
    return average


def _default(figures: dict[str, Figure]) -> str:
    if len(names := ranking.usual_metrics(figures)) == 1:
        return names[0]
    if not names:
        raise Refusal(Problem("no_values", "no row has an outcome or a score"))
    raise cli.Misuse(f"say what to rank by with --metric: {', '.join(sorted(figures))}")
