"""What the figures share that are made from an outcome or a bounded score, stratum by stratum."""

from collections.abc import Iterator, Sequence

from ts_figures.figure import Figure, unknown_names
from ts_figures.kinds.outcome import Outcome
from ts_figures.kinds.score import Score
from ts_figures.mean import Mean
from ts_figures.outline import Outline
from ts_format.records.estimates import Kind, Range

WITH_A_RANGE = "an outcome, or a score with both ends of its range"


def bounded_means(pack: Outline) -> list[Mean]:
    return [*Outcome.in_pack(pack), *(score for score in Score.in_pack(pack) if None not in score.range)]


def mean_behind(figure: Figure, kind: Kind, bounds: Range) -> Mean:
    return (Outcome if kind == "rate" else Score)(pack_id=figure.pack_id, of=figure.of, range=bounds)


def key_faults(option: str, key: str, packs: Sequence[Outline]) -> Iterator[str]:
    having = [pack for pack in packs if key in pack.keys]
    if not having:
        yield from unknown_names(option, "stratum key", [key], (pack.keys for pack in packs))
    elif not any(map(bounded_means, having)):
        yield f"{option} {key} needs {WITH_A_RANGE}"
