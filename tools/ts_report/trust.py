"""How far the results can be trusted: what the audit established, doubted and noted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ts_figures import caveats
from ts_findings import wording as said
from ts_format.records.findings import LEVELS, Finding, Level
from ts_report.evidence import Evidence
from ts_report.markup import Content, label, note, some, tag

STEPS: dict[Level, str] = {
    "files": "Are these the files that were sealed?",
    "figures": "Do the figures and grades follow from each item's score?",
    "replies": "Do those scores follow from the pinned questions and the recorded replies?",
    "witnessed": "Did a witness see those replies, and no others?",
}
BRIEFLY: dict[Level, str] = {
    "files": "Only the files were checked.",
    "figures": "The arithmetic was checked. How each item was scored is the producer's word.",
    "replies": "The scoring was checked against the recorded replies. No outside witness saw them.",
    "witnessed": "The scoring was checked against replies that a witness saw.",
}
RUNTIMES = {"docker": "Docker", "sandbox": "a sandbox", "kubernetes": "Kubernetes"}
SHOWN_OF_A_CODE = 5
BESIDE_THE_GRADES = ("model_renamed", "no_plan", "sample", "missing_values")


def _reached(evidence: Evidence) -> Sequence[Level]:
    return LEVELS[0 if evidence.run.sealed else 1 : LEVELS.index(evidence.findings.level or "files") + 1]


def briefly(evidence: Evidence) -> Content:
    level = evidence.findings.level or "files"
    meter = tag("span.meter", (tag("i.on" if each in _reached(evidence) else "i") for each in LEVELS))
    lower = [
        each.pack_id for each in evidence.findings.packs if LEVELS.index(each.level) < LEVELS.index(level)
    ]
    return [
        None if evidence.run.sealed else [tag("strong", "Draft, not sealed."), " "],
        meter,
        tag("strong", f"Level {LEVELS.index(level) + 1} of {len(LEVELS)}: {level}."),
        f" {BRIEFLY[level]}",
        " Some grades reach a higher level."
        * any(LEVELS.index(each.level) > LEVELS.index(level) for each in evidence.findings.grades),
        f" Less was checked of {some(lower, 2)}." * bool(lower),
    ]


def warnings(evidence: Evidence) -> list[str]:
    """The notes that belong beside the grades."""
    notes = [each for each in evidence.findings.findings if each.kind == "note"]
    by_code = ([each.message for each in notes if each.code == code] for code in BESIDE_THE_GRADES)
    return [
        label(own[0], 200) + f" And {len(own) - 1:,} more like that." * (len(own) > 1)
        for own in by_code
        if own
    ]


def section(evidence: Evidence) -> Content:
    found = evidence.findings
    reached = _reached(evidence)
    steps = (
        tag(
            "li.met" if level in reached else "li.ungraded",
            tag("strong", level),
            tag("p", question),
            tag("b", "Yes" if level in reached else "Not shown"),
        )
        for level, question in STEPS.items()
    )
    notes = [each for each in found.findings if each.kind == "note"]
    alike = defaultdict(list)
    for each in found.limits:
        alike[each.reason, *each.names].append(each)
    limits = [
        said.limit(replace(own[0], pack_id=("each of " if own[1:] else "") + some([e.pack_id for e in own])))
        for own in alike.values()
    ]
    left_out = caveats.in_words(evidence.estimates.caveats, len(evidence.estimates.packs))
    return [
        tag("ol.steps", steps),
        _list("Doubts: each could have raised a grade", "unsettled", list(_findings(evidence.doubts))),
        _list("What holds", "met", list(_sound(evidence))),
        _list("Worth knowing", "plain", [*_few(limits), *_findings(notes), *_missing(evidence), *left_out]),
        note("No check shows that the items resemble real use, or which model's weights answered."),
    ]


def _list(heading: str, tone: str, entries: Sequence[Content]) -> Content:
    return entries and [tag("h3", heading), tag(f"ul.findings.{tone}", (tag("li", each) for each in entries))]


def _few(alike: Sequence[Content]) -> list[Content]:
    more = len(alike) - SHOWN_OF_A_CODE
    return [
        *alike[:SHOWN_OF_A_CODE],
        *[f"And {more:,} more like that, which ts-audit --json lists."] * (more > 0),
    ]


def _findings(findings: list[Finding]) -> Iterator[Content]:
    for code in dict.fromkeys(each.code for each in findings):
        yield from _few([_finding(each) for each in findings if each.code == code])


def _finding(found: Finding) -> Content:
    advice = "Whoever made this page accepted it." if found.allowed else found.advice
    return [label(found.message, 2000), " ", tag("code.code", found.code), advice and tag("small", advice)]


def _sound(evidence: Evidence) -> Iterator[str]:
    run = evidence.run
    if run.seal:
        yield f"All {len(run.seal.files):,} files matched their hashes when this page was made."
    if run.lock:
        thresholds = ", and its thresholds" * evidence.findings.preregistered
        yield f"The plan pins its code and data by hash{thresholds}."
    if run.environment and run.environment.contained:
        used = sorted({RUNTIMES[way.runtime] for pack in run.environment.packs for way in pack.containment})
        yield f"By its own record, the run was held in {' and '.join(used)} and reached only declared hosts."
    yield from evidence.findings.established


def _missing(evidence: Evidence) -> Iterator[Content]:
    """Of the packs with no errors, since the audit speaks of the others."""
    erred = {each.pack_id for each in evidence.estimates.packs if each.errors}
    lacking = {e.pack_id: None for e in evidence.estimates.estimates if e.missing and e.pack_id not in erred}
    if lacking:
        yield (
            f"Some values of {some(list(lacking))} are missing. Where there is a range, intervals allow "
            "for the worst."
        )
