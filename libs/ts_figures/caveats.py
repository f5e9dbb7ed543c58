"""What the intervals leave out, in words."""

from collections.abc import Iterator

from ts_format.records.estimates import Estimate, PackRows, StretchedT
from ts_rows.packs import Pack


def not_covered(packs: list[Pack], totals: list[PackRows], estimates: list[Estimate]) -> Iterator[str]:
    yield "Intervals cover the luck of the draw of items, not bias in how items were chosen or marked."
    if unchecked := [each.pack_id for each in totals if each.rows and each.completeness == "unchecked"]:
        yield (
            f"Completeness is unchecked{_where(unchecked, packs)}: "
            "an item whose row was never written would not show as missing."
        )
    for pack in packs:
        if pack.calibrates in pack.outcomes and not pack.calibrated:
            yield f"No row states a confidence{_where([pack.id], packs)}, so calibration is not estimated."
    for figure in estimates:
        if figure.stratum:
            continue
        name = figure.metric + _where([figure.pack_id], packs)
        if figure.kind == "summary_only":
            yield f"{name} is the pack's own summary: it has no interval and cannot be checked."
        elif figure.estimator == "judge_corrected":
            yield f"{name} assumes that the labelled items were drawn at random."
        elif isinstance(figure.parameters, StretchedT):
            if figure.missing:
                yield f"{name} has missing values and no range: its interval describes completed rows only."
            elif figure.low == figure.parameters.floor and figure.high == figure.parameters.ceiling:
                yield f"{name} has too few values, or too alike, to give limits without a range."


def _where(pack_ids: list[str], packs: list[Pack]) -> str:
    return "" if len(pack_ids) == len(packs) else f" in {', '.join(pack_ids)}"
