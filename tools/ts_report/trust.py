"""How far the grades can be trusted: what holds for this run, and what does not."""

from collections.abc import Iterator
from typing import NamedTuple

from ts_figures import caveats, wording
from ts_format.records.estimates import Estimate
from ts_format.records.run import Environment
from ts_report.evidence import Evidence
from ts_report.markup import Content, note, tag

RUNTIMES = {"docker": "Docker", "sandbox": "a sandbox", "kubernetes": "Kubernetes"}


class Finding(NamedTuple):
    sound: bool
    headline: str
    detail: str


def findings(evidence: Evidence) -> Content:
    found = [
        *_fixed_in_advance(evidence),
        *_how_it_ran(evidence.environment),
        *_gaps(evidence),
        _seal(evidence),
    ]
    items = [
        tag("li.sound" if sound else "li.caution", tag("strong", headline), " ", detail)
        for sound, headline, detail in sorted(found, key=lambda finding: finding.sound)
    ]
    left_out = [each for each in evidence.estimates.caveats if each.code != "completeness_unchecked"]
    return [
        tag("ul.findings", items),
        note(" ".join(caveats.in_words(left_out, len(evidence.estimates.packs)))),
        note("These findings rest on the run's own records. The last section says how to check them."),
    ]


def _fixed_in_advance(evidence: Evidence) -> Iterator[Finding]:
    if evidence.lock:
        yield Finding(True, "The plan was frozen before the run.", "Its packs and data are pinned by hash.")
    else:
        origin = "imported from other files" if evidence.sources else "supplied without a plan"
        yield Finding(False, "Nothing was frozen in advance.", f"The rows were {origin}.")
    options = evidence.estimates.options
    late = [f"a range for {name}" for name in options.ranges]
    late += [f"labels to correct {judged.judge}" for judged in options.judged]
    late += [f"what confidence is about ({options.calibrate})"] if options.calibrate else []
    if evidence.lock and late:
        grades = evidence.scorecard
        unmoved = (
            " The grades do not use them."
            if grades and grades.preregistered and grades.method != "grading/1"
            else ""
        )
        yield Finding(
            False, "Some choices came after the run.", f"The plan did not fix {', '.join(late)}.{unmoved}"
        )
    if evidence.scorecard and evidence.scorecard.preregistered:
        yield Finding(True, "Thresholds were fixed in advance.", "The score card was frozen with the plan.")
    elif evidence.scorecard:
        detail = "They could have been chosen after seeing the results."
        yield Finding(False, "Thresholds were not fixed in advance.", detail)


def _how_it_ran(environment: Environment | None) -> Iterator[Finding]:
    if not environment:
        yield Finding(
            False, "Containment and retries are unknown.", "There is no record of how the rows were made."
        )
        return
    if environment.contained:
        used = " and ".join(
            sorted({RUNTIMES[way.runtime] for pack in environment.packs for way in pack.containment})
        )
        yield Finding(
            True, "The run was contained.", f"Packs ran in {used} and could reach only declared hosts."
        )
    else:
        detail = "A pack could read any file and contact any host without a record."
        yield Finding(False, "The run was not contained.", detail)
    attempts = sum(pack.attempts for pack in environment.packs)
    failed = sum(pack.failed_attempts for pack in environment.packs)
    retries = attempts - failed - sum(pack.units for pack in environment.packs)
    if failed:
        yield Finding(
            False, f"{failed:,} of {attempts:,} attempts failed.", "The ledger keeps each one and its cause."
        )
    else:
        yield Finding(True, "No attempt failed.", f"The ledger holds {wording.count(attempts, 'attempt')}.")
    if retries:
        yield Finding(
            False,
            "Errored items were asked again.",
            f"That took {wording.count(retries, 'further attempt')}.",
        )
    if refused := sum(c.connections for pack in environment.packs for c in pack.contacts if not c.allowed):
        yield Finding(
            False, f"The gate refused {wording.count(refused, 'connection')}.", "See the hosts contacted."
        )


def _gaps(evidence: Evidence) -> Iterator[Finding]:
    estimates = evidence.estimates
    most: dict[str, Estimate] = {}
    for figure in sorted(estimates.estimates, key=lambda figure: figure.missing):
        if figure.missing and not figure.stratum:
            most[figure.pack_id] = figure
    worst = [f"{f.pack_id}: a figure lacks up to {f.missing:,} of {f.rows:,} rows" for f in most.values()]
    if worst:
        detail = (
            "Where a figure has a range, its interval allows for the worst and the best that they could be."
        )
        yield Finding(False, "Some values are missing.", f"{'; '.join(worst)}. {detail}")
    else:
        yield Finding(True, "No value is missing.", "Every row has its result.")
    if unchecked := [
        pack.pack_id for pack in estimates.packs if pack.rows and pack.completeness == "unchecked"
    ]:
        detail = f"An item dropped from {', '.join(unchecked)} would not show: nothing lists them all."
        yield Finding(False, "Completeness is unchecked.", detail)
    if own := dict.fromkeys(
        figure.pack_id for figure in estimates.estimates if figure.kind == "summary_only"
    ):
        detail = f"{', '.join(own)} reported totals and no rows, so nobody can recompute them."
        yield Finding(False, "Some figures are summary-only.", detail)


def _seal(evidence: Evidence) -> Finding:
    if not evidence.seal:
        return Finding(False, "The run is not sealed.", "Its files can still change without notice.")
    detail = f"All {len(evidence.seal.files):,} files matched their hashes when this page was made."
    return Finding(True, "The bundle verifies.", detail)
