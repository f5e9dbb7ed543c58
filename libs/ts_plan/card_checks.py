"""Every problem in a score card, on its own and against the packs that it will grade."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ts_core.problems import Problem, nearest, suggestion
from ts_figures.figure import Figure
from ts_format.records.card import INTERVAL_CONDITIONS, Card, Indicator, Measure, Reference, Rule
from ts_format.records.estimates import UNSET
from ts_format.records.plan import Analysis
from ts_plan.offers import Offer, PackFacts, candidates, from_manifests, reporting
from ts_stats.arithmetic import EVERYTHING, UNIT, Interval, between, subtract

if TYPE_CHECKING:
    from ts_plan.yamlfile import Document

Place = tuple[str | int, ...]
Locate = Callable[..., Problem]
"""Makes a Problem from a code, a message and the keys and indexes that lead to its place in a file."""

MAX_RULES = 100
ANY_VALUES = (1.25, 3.5)
"""What comes to the same at both of these compares figures, whatever their size."""
ONLY_FOR = {
    "keys": ("worst_stratum",),
    "against": ("paired_difference",),
    "versus": ("gap", "ratio"),
    "stratum": ("estimate", "worst_stratum", "paired_difference", "gap", "ratio"),
}


class Known(NamedTuple):
    """What is known of a figure before it is read. `no_interval` says why it has none.

    For a figure that depends on load, `if_equal` has its value in a few cases where all systems are equal.
    """

    range: Interval = EVERYTHING
    no_interval: str | None = None
    if_equal: tuple[float, ...] = ()


def check_card(
    card: "Document[Card]",
    packs: Sequence[PackFacts],
    tier: str,
    analysis: Analysis,
    prior: Sequence[Offer] = (),
) -> list[Problem]:
    """Before a run, against the manifests."""
    offers = from_manifests(packs, analysis, card.value)
    problems = check_against(card.value, card.problem, tier, offers, prior)
    return [*problems, *unstated_directions(card)]


def unstated_directions(card: "Document[Card]") -> Iterator[Problem]:
    """By default the worst stratum is the lowest, which under an upper threshold would grade the best."""
    for index, indicator in enumerate(card.value.indicators):
        place = ("indicators", index, "metric")
        stated = card.node(*place, "higher_is_better") is not card.node(*place)
        ranked = indicator.metric.source == "worst_stratum"
        if ranked and not stated and rewards_low_values(indicator.assessment, card.value.levels):
            message = (
                "the rules reward low values, so this would grade the best stratum; "
                "add 'higher_is_better: false', or 'true' if the lowest is meant"
            )
            yield card.problem("unstated_direction", message, *place)


def rewards_low_values(rules: Sequence[Rule], levels: list[str]) -> bool:
    """Going by the first rule, and whether the level that follows it is worse or better."""
    ranks = [levels.index(rule.level) for rule in rules if rule.level in levels]
    following = next((rank for rank in [*ranks, len(levels) - 1] if [rank] != ranks[:1]), None)
    if not ranks or following is None:
        return False
    return rules[0].condition.startswith("less" if ranks[0] < following else "greater")


def check_against(
    card: Card, locate: Locate, tier: str | None, offers: Sequence[Offer], prior: Sequence[Offer] = ()
) -> list[Problem]:
    """References to a run with no offers are checked only for their form."""
    checker = Checker(card, locate, tier, {"this": offers, "prior": prior})
    checker.whole_card()
    # An anchored ladder is checked once for each use, but has one place in the file.
    return sorted(dict.fromkeys(checker.problems), key=lambda found: (found.line or 0, found.column or 0))


class Checker:
    def __init__(self, card: Card, locate: Locate, tier: str | None, offers: dict[str, Sequence[Offer]]):
        self.card = card
        self.locate = locate
        self.levels = set(card.levels)
        self.tier = tier
        self.offers = offers
        self.problems: list[Problem] = []

    def fault(self, code: str, message: str, *place: str | int) -> None:
        self.problems.append(self.locate(code, message, *place))

    def whole_card(self) -> None:
        card = self.card
        for index in repeats(card.levels):
            self.fault("repeated_level", f"the level {card.levels[index]!r} is listed twice", "levels", index)
        for index in repeats([indicator.id for indicator in card.indicators]):
            message = f"two indicators have the id {card.indicators[index].id!r}"
            self.fault("repeated_id", message, "indicators", index, "id")
        for tier, level in card.tier_ceilings.items():
            self.level(level, "tier_ceilings", tier)
        self.level(card.summary_only_ceiling, "summary_only_ceiling")
        for index, indicator in enumerate(card.indicators):
            self.indicator(indicator, ("indicators", index))

    def level(self, level: str | None, *place: str | int) -> None:
        if level is not None and level not in self.levels:
            message = f"{level!r} is not one of the card's levels{suggestion(level, self.levels)}"
            self.fault("unknown_level", message, *place)

    def indicator(self, indicator: Indicator, place: Place) -> None:
        self.ceilings(indicator, place)
        rules = indicator.assessment
        for index, rule in enumerate(rules):
            self.level(rule.level, *place, "assessment", index, "level")
        metric, at_metric = indicator.metric, (*place, "metric")
        if metric.source == "audit":
            self.audit(indicator, place)
            return
        if metric.question:
            self.fault("misplaced_key", "a question needs 'source: audit'", *at_metric, "question")
            return
        if not 1 <= len(rules) <= MAX_RULES:
            message = f"'assessment' must have from 1 to {MAX_RULES} rules, not {len(rules):,}"
            self.fault("rule_count", message, *place, "assessment")
        if metric.values and not metric.expression:
            self.fault("missing_key", "'values' needs an 'expression' that uses them", *at_metric, "values")
            return
        # A figure that is never read at this tier need not be among those that the packs report.
        read = self.card.assessable(indicator, self.tier)
        figure = (self.expression if metric.expression else self.reference)(metric, at_metric, read)
        for index, rule in enumerate(rules):
            self.rule(rule, figure, 0 < index == len(rules) - 1, (*place, "assessment", index))

    def ceilings(self, indicator: Indicator, place: Place) -> None:
        own, shared = indicator.tier_ceilings or {}, self.card.tier_ceilings
        for tier, level in own.items():
            self.level(level, *place, "tier_ceilings", tier)
        if self.tier in own:
            return
        # The card's ceiling stands in, unless one of the indicator's tiers may be a slip for this one.
        if (self.tier in shared or not shared) and own.keys() <= shared.keys():
            return
        is_own = bool(own.keys() - shared.keys())
        tiers = own if is_own else shared
        if self.tier is None:
            message = f"these ceilings need an access tier; give --tier, one of {', '.join(tiers)}"
        else:
            message = f"no ceiling for the access tier {self.tier!r}{suggestion(self.tier, tiers)}"
        self.fault("unknown_tier", message, *(place if is_own else ()), "tier_ceilings")

    def audit(self, indicator: Indicator, place: Place) -> None:
        if not indicator.metric.question:
            self.fault("missing_key", "an audit indicator needs a 'question'", *place, "metric")
        if indicator.assessment:
            message = "an audit indicator takes no rules: the assessor gives its level"
            self.fault("misplaced_key", message, *place, "assessment")
        self.only(indicator.metric, ("source", "question"), "an audit question", (*place, "metric"))

    def only(self, metric: Measure, allowed: tuple[str, ...], what: str, place: Place) -> None:
        blank = Measure()
        for key in Measure.__struct_fields__:
            if key not in allowed and getattr(metric, key) != getattr(blank, key):
                self.fault("misplaced_key", f"{key!r} has no meaning beside {what}", *place, key)

    def expression(self, metric: Measure, place: Place, read: bool) -> Known:
        from ts_plan import evaluation, expression

        self.only(metric, ("expression", "values"), "an expression; put it in 'values'", place)
        figures = {
            name: self.reference(reference, (*place, "values", name), read)
            for name, reference in metric.values.items()
        }
        try:
            term = expression.parse(metric.expression or "")
        except expression.Unreadable as error:
            self.fault("bad_expression", f"the expression {error}", *place, "expression")
            return Known()
        variables = expression.variables(term)
        if not variables:
            self.fault("bad_expression", "the expression reads no figure", *place, "expression")
        undefined = [name for name in variables if name not in figures]
        for name in undefined:
            message = f"the expression uses {name!r}, which is not in 'values'{suggestion(name, figures)}"
            self.fault("unknown_variable", message, *place, "expression")
        if undefined or not variables:
            return Known()
        for name in sorted(figures.keys() - variables):
            self.fault("unused_variable", f"the expression does not use {name!r}", *place, "values", name)
        cases = zip(*(figure.if_equal for figure in figures.values()), strict=False)
        if_equal = (
            evaluation.evaluate(term, dict(zip(figures, map(evaluation.point, case), strict=True)))
            for case in cases
        )
        return Known(
            evaluation.evaluate(term, {name: figure.range for name, figure in figures.items()}),
            next((figure.no_interval for figure in figures.values() if figure.no_interval), None),
            tuple(round(each.low, 9) for each in if_equal),
        )

    def reference(self, reference: Reference, place: Place, read: bool) -> Known:
        if not self.well_formed(reference, place):
            return Known()
        offer = self.pack(reference, (*place, "pack_id")) if read else None
        if reference.source == "paired_difference" and read and (offer or reference.against):
            self.pack(reference.other_side(), (*place, "against" if reference.against else "pack_id"))
        if reference.source == "replicate_variance":
            return Known(UNIT, "the spread between replicates has no interval")
        if reference.source == "calibration":
            return Known(UNIT)
        if offer is None:
            return Known()
        figure, paired = offer.figures.get(reference.name or ""), reference.source == "paired_difference"
        values = between(*figure.range) if figure else EVERYTHING
        if figure and not figure.has_cells and (reference.stratum or reference.source == "worst_stratum"):
            self.fault(
                "wrong_value", f"{figure.name} is of the whole sample, and has no strata", *place, "name"
            )
        if reference.source == "ratio":
            if -math.inf < values.low < 0:
                self.fault(
                    "wrong_value", f"{reference.name} can be negative, so it has no ratio", *place, "name"
                )
            return Known(Interval(0, math.inf))
        if reference.source == "gap":
            return Known(subtract(values, values))
        if not offer.summary_only:
            if figure and paired and not figure.has_difference:
                self.fault("wrong_value", f"{figure.name} has no value for each item to pair", *place, "name")
            if_equal = () if not figure or not figure.depends_on_load else (0, 0) if paired else ANY_VALUES
            return Known(subtract(values, values) if paired else values, None, if_equal)
        if self.card.summary_only_ceiling is None:
            message = f"{offer.id} reports only a summary, so the card needs a 'summary_only_ceiling'"
            self.fault("no_summary_ceiling", message, *place)
        return Known(values, f"{offer.id} reports only a summary, which has no interval")

    def well_formed(self, reference: Reference, place: Place) -> bool:
        before = len(self.problems)
        if reference.source == "audit":
            self.fault("wrong_value", "an audit answer is a level, not a number", *place, "source")
        elif reference.name is None:
            self.fault("missing_key", "a figure needs the key 'name'", *place)
        for key, sources in ONLY_FOR.items():
            if getattr(reference, key) and reference.source not in sources:
                message = f"{key!r} has no meaning for the source {reference.source}"
                self.fault("misplaced_key", f"{message}, only for {', '.join(sources)}", *place, key)
        if fixed := sorted(reference.stratum.keys() & reference.keys):
            self.fault("wrong_value", f"{fixed[0]!r} is both ranked and fixed by 'stratum'", *place, "keys")
        if reference.source in ONLY_FOR["versus"]:
            ours, theirs = reference.stratum, reference.versus
            if not ours or ours.keys() != theirs.keys() or ours == theirs:
                message = f"a {reference.source} needs 'stratum' and 'versus': two cells with the same keys"
                self.fault("wrong_value", message, *place)
        if reference.source == "paired_difference":
            if reference.bundle == "prior" and not reference.against:
                message = "a paired difference is already this run minus the prior; remove 'bundle'"
                self.fault("misplaced_key", message, *place, "bundle")
            if reference.against and reference.against == reference.pack_id:
                self.fault("wrong_value", "a pack cannot be compared with itself", *place, "against")
        return len(self.problems) == before

    def pack(self, reference: Reference, at_pack: Place) -> Offer | None:
        """The one pack that the reference reads, if that can be known. `at_pack` is where it is named."""
        offers, place = self.offers[reference.bundle], at_pack[:-1]
        if not offers:
            return None
        run = "in the prior run, " if reference.bundle == "prior" else ""
        possible = candidates(reference, offers)
        if reference.pack_id and not possible:
            hint = suggestion(reference.pack_id, [offer.id for offer in offers])
            self.fault("unknown_pack", f"{run}no pack has the id {reference.pack_id!r}{hint}", *at_pack)
            return None
        known = reporting(reference, offers)
        if len(known) > 1:
            ids = ", ".join(offer.id for offer in known)
            message = f"{run}{reference.name!r} is reported by {ids}; choose one with 'pack_id'"
            self.fault("ambiguous_name", message, *place, "name")
            return None
        if known:
            possible = known
        elif absence := why_absent(reference, possible):
            self.fault("unknown_name", run + absence, *place, "name")
        else:
            possible = [offer for offer in possible if not offer.complete]
        for code, message, steps in strata_faults(reference, possible):
            self.fault(code, run + message, *place, *steps)
        return possible[0] if len(possible) == 1 else None

    def rule(self, rule: Rule, figure: Known, ends_ladder: bool, place: Place) -> None:
        if figure.no_interval and rule.condition in INTERVAL_CONDITIONS:
            message = f"{rule.condition} reads an interval, but {figure.no_interval}"
            self.fault("no_interval", message, *place, "condition")
        (low, high), threshold = figure.range, rule.threshold
        if set(figure.if_equal) == {threshold} and rule.level != self.card.levels[-1]:
            message = (
                "this compares figures that depend on the load at the time, so two runs of one system "
                f"differ; the threshold needs a margin, and {threshold:g} leaves none"
            )
            self.fault("needs_margin", message, *place, "threshold")
        if low <= threshold <= high:
            return
        like_percent = -1 <= low <= threshold / 100 <= high <= 1
        always_holds = rule.condition.startswith("greater" if threshold < low else "less")
        if always_holds and (rule.level == self.card.levels[-1] or (ends_ladder and not like_percent)):
            return  # a catch-all
        message = f"the threshold {threshold:g} is outside the figure's range, {low:g} to {high:g}"
        hint = f"; for {threshold:g}% write {threshold / 100:g}" if like_percent else ""
        self.fault("threshold_out_of_range", message + hint, *place, "threshold")


def repeats(names: Sequence[str]) -> list[int]:
    first: dict[str, int] = {}
    return [index for index, name in enumerate(names) if first.setdefault(name, index) != index]


def lacks(possible: Sequence[Offer]) -> str:
    return f"{possible[0].id} has no" if len(possible) == 1 else "no pack has the"


def why_absent(reference: Reference, possible: Sequence[Offer]) -> str | None:
    """Why none of these packs has the figure; None if one that declares no names still might."""
    name, source = reference.name or "", reference.source
    known = {figure for offer in possible for figure in offer.names(source)}
    if source == "calibration":
        hint = suggestion(name, known) or "; name it in the manifest's 'calibrates' or with --calibrate"
        return f"{lacks(possible)} calibrated outcome {name!r}{hint}"
    if source == "replicate_variance" and all(offer.replicates < 2 for offer in possible):
        return f"the spread of {name!r} needs a pack with two or more replicates"
    slip = any(is_slip(name, figure) for offer in possible for figure in offer.figures.values())
    if slip or all(offer.complete for offer in possible):
        return f"{lacks(possible)} figure {name!r}{suggestion(name, known)}"
    return None


def is_slip(name: str, figure: Figure) -> bool:
    """Derived names such as brier(x) are all alike, so only the outcome in them is compared."""
    before, _, after = figure.name.rpartition(figure.of)
    same_form = name.startswith(before) and name.endswith(after)
    return same_form and bool(nearest(name.removeprefix(before).removesuffix(after), [figure.of]))


def strata_faults(reference: Reference, possible: Sequence[Offer]) -> Iterator[tuple[str, str, Place]]:
    if not possible or (reference.source == "estimate" and not reference.stratum):
        return
    if all(offer.summary_only for offer in possible):
        yield "summary_only", f"{possible[0].id} reports only a summary, with no items or strata", ()
        return
    who, remedy = lacks(possible), f"; {possible[0].more_strata}"
    known = {key for offer in possible for key in offer.strata}
    if reference.source == "worst_stratum" and not (reference.keys or known - reference.stratum.keys()):
        yield "unknown_stratum_key", f"{who} stratum key to take the worst over{remedy}", ()
    places: dict[str, Place] = {key: ("keys", index) for index, key in enumerate(reference.keys)}
    for key, place in (places | {key: ("stratum", key) for key in reference.stratum}).items():
        if key not in known:
            hint = suggestion(key, known) + ("" if nearest(key, known) else remedy)
            yield "unknown_stratum_key", f"{who} stratum key {key!r}{hint}", place
    sides = ("stratum", reference.stratum), ("versus", reference.versus)
    for side, key, value in ((side, *pair) for side, stratum in sides for pair in stratum.items()):
        declared = [offer.strata[key] for offer in possible if key in offer.strata]
        if declared and value != UNSET and all(each is not None and value not in each for each in declared):
            hint = suggestion(value, (known_value for each in declared for known_value in each or ()))
            yield "unknown_stratum_value", f"{who} {key} {value!r}{hint}", (side, key)
