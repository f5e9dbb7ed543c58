"""A whole plan and its card against the manifests. ts-validate and ts-freeze both ask here."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import msgspec

from ts_core.problems import Problem, Refusal, from_os_error, refuse_any, suggestion
from ts_format import layout
from ts_format.records.manifest import Manifest
from ts_format.records.plan import MAX_UNITS, Analysis, Plan, system_under_test
from ts_format.row_rules import folded
from ts_plan import (
    average_checks,
    credentials,
    manifest_checks,
    pack_checks,
    parameters,
    staging,
    system_checks,
    witness_checks,
    yamlfile,
)
from ts_plan.pack_checks import PackEntry
from ts_plan.yamlfile import Document

if TYPE_CHECKING:
    from ts_format.records.card import Card
    from ts_plan.offers import Offer
    from ts_plan.qa_checks import CheckedData

SHEET_COLUMNS = ("key", "itemid", "question", "rubric", "reply")
ImageReader = Callable[[str], bytes]
"""Gives the manifest inside an image."""


class Prior(Protocol):
    path: Path
    sha256: str
    offers: "list[Offer]"


class CheckedPack(NamedTuple):
    entry: PackEntry
    manifest: Manifest
    folder: Path | None
    params: dict[str, Any]
    data: "CheckedData | None"

    @property
    def strata(self) -> list[str]:
        declared = [key.name for key in self.manifest.strata]
        columns = self.data.evaluation.settings.strata_columns if self.data else []
        return list(dict.fromkeys(filter(None, declared + self.entry.pack.strata + columns)))


class CheckedPlan(NamedTuple):
    plan: Plan
    packs: list[CheckedPack]
    card: "Card | None"
    prior: Prior | None


def check(
    path: Path,
    manifests: str | None,
    *,
    card: Path | None = None,
    read_image: ImageReader | None = None,
    read_prior: Callable[[Path], Prior] | None = None,
    keep_rows: bool = False,
) -> CheckedPlan:
    """Raises Refusal with every problem. Without `read_image`, every manifest is read from its folder.

    With `keep_rows`, a qa pack's `data` can give its pinned lines.
    """
    plan, problems = yamlfile.parse_partly(yamlfile.read(path), str(path), Plan)
    problems += [
        *credentials.check(plan),
        *system_checks.check(plan),
        *witness_checks.check(plan),
        *_check_units(plan),
    ]
    finder = ManifestFinder(staging.search_path(path, manifests), read_image)
    packs = []
    for entry in (PackEntry(plan, index) for index, pack in enumerate(plan.value.packs) if pack):
        problems += pack_checks.check_alone(entry)
        try:
            manifest, folder = finder.find(entry)
        except Refusal as refusal:
            place = "image" if entry.pack.image and read_image else "pack"
            problems += (p if p.path else entry.problem(p.code, p.message, place) for p in refusal.problems)
            continue
        pack, faults = _check_pack(entry, manifest, folder, keep_rows)
        problems += faults
        packs += [pack] if pack else []
    # Against only some of the packs, a name that belongs to another would look unknown.
    every_pack = packs if len(packs) == len(plan.value.packs) else None
    if every_pack:
        problems += [*_check_analysis(plan, every_pack), *average_checks.check(plan, every_pack)]
    checked_card = prior = None
    try:
        if plan.value.prior and read_prior:
            prior = read_prior(pack_checks.beside(plan, plan.value.prior))
    except Refusal as refusal:
        problems += (plan.problem(found.code, f"prior: {found}", "prior") for found in refusal.problems)
    try:
        checked_card = _check_card(plan, card, every_pack, prior)
    except Refusal as refusal:
        problems += refusal.problems
    if plan.value.stop_early:
        from ts_plan import stopping_checks

        problems += stopping_checks.check(plan, {p.entry.pack.id: p.manifest for p in packs}, checked_card)
    refuse_any(
        sorted(
            set(problems), key=lambda p: (p.path != plan.name, p.path, p.line or 0, p.column or 0, p.message)
        )
    )
    return CheckedPlan(plan.value, packs, checked_card, prior)


def _check_pack(
    entry: PackEntry, manifest: Manifest, folder: Path | None, keep_rows: bool
) -> tuple[CheckedPack | None, list[Problem]]:
    """There is no pack if its problems leave open what it would report."""
    params, problems = parameters.typed(entry.plan, entry.index, manifest)
    problems += pack_checks.check_against(entry, manifest, folder)
    problems += pack_checks.check_arguments(entry, params)
    data = None
    if manifest.is_qa:
        from ts_plan import qa_checks

        columns = params.get("strata_columns", [])
        if implied := [key for key in dict.fromkeys(entry.pack.strata) if key and key not in columns]:
            params = params | {"strata_columns": columns + implied}
        data, faults = qa_checks.check(entry, params, keep=keep_rows)
        # qa also checks some of what every pack is checked for.
        taken = {(problem.path, problem.line, problem.column) for problem in problems}
        problems += (fault for fault in faults if (fault.path, fault.line, fault.column) not in taken)
        if not data:
            return None, problems
        manifest = qa_checks.declared_in(manifest, data.evaluation)
        # Labels would publish a private pack's right answers, so it gives them only when they are asked for.
        asked = params.get("labels") or not set(manifest.labels).isdisjoint(entry.plan.value.analysis.classes)
        if entry.pack.private and manifest.labels and not asked:
            params, manifest = params | {"labels": False}, msgspec.structs.replace(manifest, labels=[])
    else:
        problems += witness_checks.check_other_pack(entry)
    manifest, faults = pack_checks.with_declarations(entry, manifest)
    return CheckedPack(entry, manifest, folder, params, data), problems + faults


class ManifestFinder:
    """Reads each manifest once, however many of the plan's packs use it."""

    def __init__(self, places: list[Path], read_image: ImageReader | None) -> None:
        self.places = places
        self.read_image = read_image
        self.parsed: dict[str, Manifest] = {}

    def find(self, entry: PackEntry) -> tuple[Manifest, Path | None]:
        image, read_image = entry.pack.image, self.read_image
        if image and read_image:
            return self.parse(f"{image}:/app/{layout.PACK_MANIFEST}", lambda: read_image(image)), None
        path = staging.find_pack(entry.name, self.places) / layout.PACK_MANIFEST
        return self.parse(str(path), lambda: yamlfile.read(path)), path.parent

    def parse(self, name: str, read: Callable[[], bytes]) -> Manifest:
        if name not in self.parsed:
            self.parsed[name] = manifest_checks.parse(read(), name)
        return self.parsed[name]


def _check_units(plan: Document[Plan]) -> Iterator[Problem]:
    units = [pack.replicates * pack.shards if pack else 0 for pack in plan.value.packs]
    if sum(units) > MAX_UNITS:
        message = f"replicates times shards make {sum(units):,} units, and a plan may have {MAX_UNITS:,}"
        yield plan.problem("too_many_units", message, "packs", units.index(max(units)), "shards")


def _check_analysis(plan: Document[Plan], packs: list[CheckedPack]) -> Iterator[Problem]:
    analysis = plan.value.analysis
    keys = [key for pack in packs for key in pack.strata]
    for index, key in enumerate(analysis.by):
        if key and key not in keys:
            hint = suggestion(key, keys) or "; list it under a pack's `strata`"
            yield plan.problem(
                "unknown_stratum", f"no pack has the stratum {key!r}{hint}", "analysis", "by", index
            )
    most = max(pack.entry.pack.replicates for pack in packs)
    for index, k in enumerate(analysis.pass_at):
        if k and k > most:
            message = f"pass@{k} needs {k} replicates, and no pack has more than {most}"
            yield plan.problem("too_few_replicates", message, "analysis", "pass_at", index)
    for index in (index for index, judged in enumerate(analysis.judged) if judged):
        for fault in _judged_faults(plan.value, index, packs):
            yield plan.problem("bad_judged", fault, "analysis", "judged", index)
    if all(pack.manifest.labels or pack.manifest.is_qa for pack in packs):
        labels = [label for pack in packs for label in pack.manifest.labels]
        for index, label in enumerate(analysis.classes):
            if label and label not in labels:
                hint = suggestion(label, labels) or "; in qa, each `choice` check gives one of its name"
                message = f"no pack has the label {label!r}{hint}"
                yield plan.problem("unknown_label", message, "analysis", "classes", index)
    for index in (index for index, pair in enumerate(analysis.auroc) if pair):
        for fault in _auroc_faults(analysis, index, [pack.manifest for pack in packs]):
            yield plan.problem("bad_auroc", fault, "analysis", "auroc", index)


def _auroc_faults(analysis: Analysis, index: int, manifests: list[Manifest]) -> Iterator[str]:
    pair = analysis.auroc[index]
    if any(other and other.score == pair.score for other in analysis.auroc[:index]):
        yield f"auroc({pair.score}) is defined twice"
    if all(manifest.outcomes or manifest.scores for manifest in manifests):
        scores = ["confidence", *(name for each in manifests for name in each.declared_scores())]
        outcomes = [name for each in manifests for name in each.declared_outcomes()]
        for what, name, known in (("score", pair.score, scores), ("outcome", pair.outcome, outcomes)):
            if name not in known:
                yield f"no pack has the {what} {name!r}{suggestion(name, known)}"


def _judged_faults(plan: Plan, index: int, packs: list[CheckedPack]) -> Iterator[str]:
    judged = plan.analysis.judged[index]
    chosen = [pack for pack in packs if judged.pack_id in (None, pack.entry.pack.id)]
    if judged.pack_id and not chosen:
        yield f"no pack has the id {judged.pack_id!r}{suggestion(judged.pack_id, (p.id for p in plan.packs))}"
        return
    if judged.judge == judged.human:
        yield "`judge` and `human` must be two different outcomes"
    if all(pack.manifest.outcomes for pack in chosen):
        outcomes = [name for pack in chosen for name in pack.manifest.declared_outcomes()]
        if judged.judge not in outcomes:
            yield f"no pack has the outcome {judged.judge!r}{suggestion(judged.judge, outcomes)}"
        if judged.labels and judged.human in outcomes:
            yield f"a pack reports {judged.human!r}; give the labels from people another name"
        elif not judged.labels and judged.human not in outcomes:
            hint = f"{suggestion(judged.human, outcomes)}, or add `labels: N` for people to label N items"
            yield f"no pack has the outcome {judged.human!r}{hint}"
    if judged.labels and folded(judged.human).replace("-", "").replace("_", "") in SHEET_COLUMNS:
        yield f"the sheet of ts-label has its own column {judged.human!r}; give the labels another name"
    if judged.judge in plan.analysis.classes:
        yield f"{judged.judge!r} is also in `classes`, and both would give kappa({judged.judge})"
    if judged.labels and plan.stop_early:
        yield "people label a run once it has ended, so `labels` cannot go with `stop_early`"
    if all(pack.entry.pack.replicates > 1 for pack in chosen):
        yield "a corrected rate needs one row for each item, so `replicates: 1`"


def _check_card(
    plan: Document[Plan], given: Path | None, packs: list[CheckedPack] | None, prior: Prior | None
) -> "Card | None":
    pinned = plan.value.score_card
    if not (path := given or (pinned and pack_checks.beside(plan, pinned))):
        return None
    from ts_format.records.card import Card
    from ts_plan.card_checks import check_card
    from ts_plan.offers import PackFacts

    try:
        card = yamlfile.load(path, Card)
    except OSError as error:
        unreadable = from_os_error(error)
        raise Refusal(
            unreadable if given else plan.problem("no_card", str(unreadable), "score_card")
        ) from None
    analysis = plan.value.analysis
    if packs and all(all(each) for each in msgspec.structs.astuple(analysis) if isinstance(each, list)):
        facts = [
            PackFacts(
                pack.id,
                each.manifest,
                each.strata,
                pack.replicates,
                system_under_test(pack.systems),
                each.data.evaluation.checks.classes() if each.data else {},
            )
            for each in packs
            for pack in [each.entry.pack]
        ]
        refuse_any(check_card(card, facts, plan.value.access_tier, analysis, prior.offers if prior else ()))
    if prior and not given and not any(each.reads_prior() for each in card.value.indicators):
        message = "the score card never reads the prior; remove it, or grade a `paired_difference`"
        raise Refusal(plan.problem("unused_prior", message, "prior"))
    return card.value
