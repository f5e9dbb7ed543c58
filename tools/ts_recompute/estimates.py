"""estimates.json, against the figures that the rows give: estimates.md."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .bundle import CARD, ENVIRONMENT, ESTIMATES, ITEMS, LABELS, LOCK, SOURCES, SUMMARIES, Bundle
from .figures import Figures, with_pools
from .figures.base import Choices
from .figures.mean import Mean
from .findings import UNCHECKED, Findings, Json, brief, reading
from .formulas.spans import Parameters
from .pack import Pack
from .records import Analysis, Card, Lock, Options, Reference, Stratum, load
from .upgrades import methods_of, read_document


class PackTotals(NamedTuple):
    pack_id: str
    completeness: str
    items: int
    replicates: int
    rows: int
    errors: int
    cost: dict[str, float]
    not_due: int = 0


class Estimate(NamedTuple):
    pack_id: str
    metric: str
    stratum: Stratum
    figure: str
    of: str
    kind: str
    method: str
    estimator: str
    point: float | None
    parameters: Parameters | None
    n: int
    rows: int
    missing: int
    clusters: int | None
    k: int | None
    low: float
    high: float
    arguments: dict[str, Json] = {}
    higher_is_better: bool | None = None
    depends_on_load: bool = False


class Caveat(NamedTuple):
    code: str
    pack_id: str | None = None
    metric: str | None = None


class Heading(NamedTuple):
    """All of estimates.json but its figures and options."""

    plan_sha256: str | None
    inputs: dict[str, str]
    caveats: list[Caveat]
    not_covered: Json = UNCHECKED
    m: float = 1


def check_estimates(bundle: Bundle, lock: Lock | None, packs: list[Pack]) -> list[Figures]:
    findings, stated = bundle.findings, read_document(bundle, ESTIMATES)
    findings.uses("missing values", Pack)
    choices = Choices(
        frozen=lock.analysis if lock else Analysis(),
        options=load(Options, stated.pop("options", {})),
        references=pinned_references(bundle) if lock and lock.score_card else [],
        methods=methods_of(bundle, ESTIMATES),
    )
    if lock and (LABELS in bundle.names or any(entry.labels for entry in lock.analysis.judged)):
        from .figures.people import read_labels

        choices = choices._replace(people=read_labels(bundle, lock, packs))
    derived = with_pools(of_packs := [Figures(pack, choices, findings) for pack in packs])
    packs = sorted(packs, key=lambda pack: pack.id)
    sections: dict[str, Sequence[Any]] = {
        "estimates": [estimate for figures in derived for estimate in estimates_of(figures)],
        "calibration": [entry for figures in derived for entry in figures.calibration.values()],
        "replicate_variance": [entry for figures in derived for entry in figures.replicate_variance.values()],
        "confusion": [entry for figures in derived for entry in figures.gathered("confusion")],
    }
    stated.setdefault("confusion", [])
    compare_section(findings, "packs", stated.pop("packs"), list(map(totals_of, packs)))
    for section, entries in sections.items():
        compare_section(findings, section, stated.pop(section), entries)
        findings.checked["figure"] += len(entries)
    heading = Heading(
        plan_sha256=bundle.sha256(LOCK) if lock else None,
        inputs=bundle.hashes([ITEMS, LOCK, ENVIRONMENT, SUMMARIES, LABELS] if lock else [ITEMS, SOURCES]),
        caveats=list(caveats_of(derived, sections["confusion"])),
        m=packs[0].part.m if packs else 1,
    )
    findings.compare(ESTIMATES, "", stated, heading, "the files")
    check_options(findings, choices.options, derived)
    return of_packs


def pinned_references(bundle: Bundle) -> list[Reference]:
    with reading(CARD):
        return [ref for entry in bundle.record(CARD, Card).indicators for ref in entry.references.values()]


def totals_of(pack: Pack) -> PackTotals:
    replicates = len(pack.summaries) or pack.replicates
    return PackTotals(
        pack.id, pack.completeness, pack.items, replicates, *pack.table.totals(), pack.part.not_due.size
    )


def estimates_of(figures: Figures) -> Iterator[Estimate]:
    for name, metric in sorted(figures.metrics.items()):
        for stratum, measure in figures.estimates(name):
            yield Estimate(
                pack_id=figures.pack.id,
                metric=name,
                stratum=stratum,
                figure=metric.figure,
                of=metric.of,
                kind=metric.kind,
                method=metric.method,
                estimator=metric.method.partition("/")[0],
                **measure._asdict(),
                **measure.limits(figures.pack.part.m)._asdict(),
                arguments=metric.arguments,
                higher_is_better=metric.declared.higher_is_better,
                depends_on_load=metric.declared.depends_on_load,
            )


def caveats_of(derived: list[Figures], confusion: Sequence[Any]) -> Iterator[Caveat]:
    packs = [figures.pack for figures in derived]
    yield Caveat("sampling_only")
    if code := {25: "stopped_early", 1.25: "last_look"}.get(packs[0].part.m if packs else 1):
        yield Caveat(code)
    elif any(pack.part.not_due.size for pack in packs):
        yield Caveat("sample")
    for pack in packs:
        if pack.table.size and pack.completeness != "checked":
            yield Caveat("completeness_unchecked", pack.id)
    for figures in derived:
        if figures.choices.to_calibrate(figures.pack) and not figures.calibration:
            yield Caveat("no_confidence", figures.pack.id)
    yield from (Caveat("uneven_replicates", pack.id) for pack in packs if pack.has_uneven_replicates)
    yield from (Caveat("targets_lost", table.pack_id, table.label) for table in confusion if table.lost)
    for figures in derived:
        for name, metric in sorted(figures.metrics.items()):
            if code := metric.caveat(figures.estimates(name)[0].measure):
                yield Caveat(code, figures.pack.id, name)


def compare_section(findings: Findings, section: str, stated: list[Json], derived: Sequence[Any]) -> None:
    def name_of(entry: Json) -> str:
        pairs = [f"{key}={brief(value)}" for key, value in sorted(entry.get("stratum", {}).items())]
        label = "" if section == "estimates" else f"{section}:"
        words = [
            label,
            entry["pack_id"],
            entry.get("metric") or entry.get("label"),
            f"[{', '.join(pairs)}]" if pairs else "",
        ]
        return " ".join(filter(None, words))

    def identity(entry: Json) -> object:
        return (
            entry["pack_id"],
            entry.get("metric") or entry.get("label"),
            frozenset(entry.get("stratum", {}).items()),
        )

    due, order = {identity(entry._asdict()): entry for entry in derived}, list(map(identity, stated))
    if len(order) == len(due) and set(order) == due.keys():
        findings.check(order == list(due), ESTIMATES, f"its {section} are out of order")
    for key, entry in zip(order, stated):
        if own := due.pop(key, None):
            findings.compare(ESTIMATES, name_of(entry), entry, own, "the rows")
        else:
            findings.contradict(ESTIMATES, f"{name_of(entry)} is repeated, or is not called for")
    for own in due.values():
        findings.contradict(ESTIMATES, f"{name_of(own._asdict())} is called for, and is absent")


def check_options(findings: Findings, options: Options, derived: list[Figures]) -> None:
    """They are the estimator's own choice. But one that no figure shows would be a claim left unchecked."""
    for name, ends in options.ranges.items():
        used = [mean.bounds for figures in derived if isinstance(mean := figures.metrics.get(name), Mean)]
        shown = any(all(end in (None, bound) for end, bound in zip(ends, bounds)) for bounds in used)
        findings.check(shown, ESTIMATES, f"its options give {name} a range that no figure has")
    for k in options.pass_at:
        shown = any(k <= figures.pack.replicates for figures in derived)
        findings.check(shown, ESTIMATES, f"no figure has its pass@{k}")
    if chosen := [key for key, value in options._asdict().items() if value]:
        findings.not_checked.append(
            f"options that were given to ts-estimate, not frozen: {', '.join(chosen)}"
        )
