"""From an indicator's metric to its reading: which pack each reference means, and how it is read."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module

from ..bundle import CARD
from ..figures import Figures, with_pools
from ..findings import Findings, require
from ..formulas.spans import EVERYTHING, Span
from ..records import Indicator, Options, Reference
from ..upgrades import Methods
from .reading import Reading, Request

SOURCES = {
    "estimate": (".reading", "read_estimate"),
    "calibration": (".reading", "read_calibration"),
    "replicate_variance": (".reading", "read_spread"),
    "worst_stratum": (".worst_stratum", "read_worst_stratum"),
    "paired_difference": (".difference", "read_difference"),
    "gap": (".contrast", "read_contrast"),
    "ratio": (".contrast", "read_contrast"),
}
"""Each is loaded only for a card that names it."""


class Runs:
    """The packs of "this" run and of any "prior" one, with the figures that a card may read."""

    def __init__(self, derived: dict[str, list[Figures]], methods: Methods, pinned: bool) -> None:
        self.derived, self.methods = derived, methods
        self.only_what_is_pinned = pinned and not methods.options_change_pinned_grades
        self.packs = cache(self.derive)

    def derive(self, bundle: str, for_difference: bool) -> list[Figures]:
        """Again, wherever the rules of grading call for other choices than estimates.json was made with."""
        packs = []
        for figures in self.derived[bundle]:
            choices = figures.choices
            if self.only_what_is_pinned and bundle == "this" and choices.options != Options():
                choices = choices._replace(options=Options(), methods=self.methods)
            if for_difference:
                ranges = {} if self.only_what_is_pinned else choices.options.ranges
                options = choices.options._replace(ranges=ranges)
                choices = choices._replace(options=options, methods=self.methods)
            changed = choices != figures.choices
            packs.append(Figures(figures.pack, choices, figures.findings) if changed else figures)
        return with_pools(packs)


def needs_prior(indicator: Indicator) -> bool:
    return any(
        ref.bundle == "prior" or (ref.source == "paired_difference" and not ref.against)
        for ref in indicator.references.values()
    )


def read_indicator(runs: Runs, indicator: Indicator, findings: Findings) -> Reading | None:
    """None if a figure that it needs is not there."""
    if needs_prior(indicator) and "prior" not in runs.derived:
        return None
    requests = []
    for variable, ref in indicator.references.items():
        if not (request := request_for(runs, ref, variable)):
            return None
        requests.append(request)
    text = indicator.expression
    found = read_expression(text, requests, findings) if text else read(requests[0], 1)
    if runs.derived["this"][0].pack.part.share == 1:
        return found
    # At an early look, a rule on the point needs the whole interval.
    low, high = found.limits or EVERYTHING
    return found._replace(filled=Span(min(low, found.filled.low), max(high, found.filled.high)))


def read(request: Request, m: float) -> Reading:
    found = reader_of(request)(request._replace(m=m * request.figures.pack.part.m))
    return found._replace(filled=request.whole, limits=request.whole) if request.awaits_a_term else found


def reader_of(request: Request) -> Callable[[Request], Reading]:
    module, function = SOURCES[request.ref.source]
    reader: Callable[[Request], Reading] = getattr(import_module(module, __package__), function)
    request.figures.findings.uses(request.ref.source, reader)
    return reader


def read_expression(text: str, requests: list[Request], findings: Findings) -> Reading:
    from .expressions import Expression  # Python's parser is slow to import

    expression = Expression(text)
    findings.uses("expression", expression)
    distinct = {repr(request.ref._replace(pack_id=request.figures.pack.id)) for request in requests}
    m = 1 if expression.is_arithmetic else len(distinct)
    inputs = {request.variable: read(request, m) for request in requests}
    values = {v: Span(found.value, found.value) for v, found in inputs.items() if found.value is not None}
    limits = {v: found.limits for v, found in inputs.items() if found.limits}
    value = expression.on(values) if len(values) == len(inputs) else EVERYTHING
    return Reading(
        value=value.low if value.finite and value.low == value.high else None,
        filled=expression.on({v: found.filled for v, found in inputs.items()}),
        limits=expression.on(limits) if len(limits) == len(inputs) else None,
        measured=[measured for found in inputs.values() for measured in found.measured],
    )


def request_for(runs: Runs, ref: Reference, variable: str | None) -> Request | None:
    require(ref.source in SOURCES, CARD, f"the source {ref.source} is not understood")
    figures, baseline = pack_for(runs, ref), None
    if ref.source == "paired_difference":
        other_side = ref._replace(pack_id=ref.against) if ref.against else ref._replace(bundle="prior")
        baseline = pack_for(runs, other_side)
        if not baseline:
            return None
    return Request(ref, ref.name, figures, baseline, 1, variable) if figures and ref.name else None


def pack_for(runs: Runs, ref: Reference) -> Figures | None:
    """The one pack that a reference can mean, if there is just one and it has the figure."""
    meant = [
        figures
        for figures in runs.packs(ref.bundle, ref.source == "paired_difference")
        if (figures.pack.id == ref.pack_id if ref.pack_id else figures.pack.id != ref.against)
        if ref.name in reported(figures, ref.source) or ref.name in declared(figures, ref.source)
    ]
    return meant[0] if len(meant) == 1 and ref.name in reported(meant[0], ref.source) else None


def reported(figures: Figures, source: str) -> Collection[str]:
    if source == "calibration":
        return figures.calibration
    return figures.replicate_variance if source == "replicate_variance" else figures.metrics


def declared(figures: Figures, source: str) -> list[str]:
    """The names that the manifest promises."""
    manifest = figures.pack.manifest
    outcomes = [outcome.name for outcome in manifest.outcomes]
    calibrated = [manifest.calibrates] if manifest.calibrates else []
    if source == "calibration":
        return calibrated
    if source == "replicate_variance":
        return outcomes if figures.pack.replicates > 1 else []
    derived = [f"{figure}({name})" for name in calibrated for figure in ("brier", "confident_and_wrong")]
    return outcomes + [score.name for score in manifest.scores] + derived
