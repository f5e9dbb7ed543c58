"""The whole check, step by step. Other tools call `recompute`."""

from __future__ import annotations

import os
from typing import NamedTuple

from .bundle import ESTIMATES, ITEMS, LEDGER, LOCK, LOOKS, MANIFEST, PLAN_HASH, SCORECARD, SOURCES, Bundle
from .estimates import check_estimates
from .figures import Figures
from .files import Files, Folder
from .findings import Contradiction, Findings, Problem, reading, require
from .grades.scorecard import check_grades
from .pack import Pack
from .records import Lock, Sources, load
from .rows import Table, read_by_pack
from .run.lock import check_lock
from .run.totals import check_run
from .upgrades import read_document

ADVICE = "advice and wording: not_covered, and each grade's reason and items_to_settle"


class Run(NamedTuple):
    bundle: Bundle
    lock: Lock | None
    figures: list[Figures]


def recompute(source: Files | str, prior: Files | str | None = None) -> Findings:
    """Each bundle is the path of a folder or an archive, or its files if the caller has opened it."""
    findings = Findings()
    findings.uses("steps", recompute)
    try:
        bundle, lock, figures = check_up_to_figures(source, findings)
        runs, prior_sha256 = {"this": figures}, None
        if prior:
            runs["prior"], prior_sha256 = check_prior(prior, findings)
        check_any_looks(bundle, lock, runs)
        if prior or SCORECARD in bundle.names or (lock and lock.score_card):
            with reading(SCORECARD):
                check_grades(bundle, lock, runs, prior_sha256)
        if figures:
            findings.not_checked.append(ADVICE)
        list_other_files(bundle, frozen=bool(lock))
    except Contradiction as contradiction:
        findings.problems.append(problem := Problem(*contradiction.args))
        findings.not_checked.append(f"everything that depends on {problem.path}")
    return findings


def open_files(path: str) -> Files:
    if not os.path.isfile(path):
        return Folder(path)
    from .archives import open_archive  # most bundles are folders

    return open_archive(path)


def check_up_to_figures(source: Files | str, findings: Findings) -> Run:
    with reading("."):
        bundle = Bundle(open_files(source) if isinstance(source, str) else source, findings)
    with reading(LOCK):
        lock = check_lock(bundle) if bundle.names & {LOCK, PLAN_HASH, LEDGER} else None
    with reading("."):
        tables = read_by_pack(bundle, ITEMS)
        packs = check_run(bundle, lock, tables) if lock else check_bare_rows(bundle, tables)
    findings.checked["row"] = sum(table.size for table in tables.values())
    if MANIFEST in bundle.names:
        with reading(MANIFEST):
            stated = bundle.json(MANIFEST).get("run_ledger")
        findings.compare(MANIFEST, "run_ledger", stated, "complete" if lock else "absent", "the files")
    if not lock and not bundle.names & {ESTIMATES, SCORECARD}:
        findings.not_checked.append(f"any figure: there is no {ESTIMATES}")
        return Run(bundle, lock, [])
    require(ESTIMATES in bundle.names, ESTIMATES, "is missing, though the plan or the grades call for it")
    with reading(ESTIMATES):
        return Run(bundle, lock, check_estimates(bundle, lock, packs))


def check_bare_rows(bundle: Bundle, tables: dict[str, Table]) -> list[Pack]:
    findings = bundle.findings
    findings.not_checked.append("where the rows came from, and that they are all there: no plan was frozen")
    if SOURCES not in bundle.names:
        return [Pack(pack_id, table) for pack_id, table in tables.items()]
    with reading(SOURCES):
        stated = load(Sources, read_document(bundle, SOURCES))
    texts = bundle.hashes(name for name in bundle.sorted_names if stated.texts and name.startswith("texts/"))
    derived = stated._replace(frozen=False, inputs=bundle.hashes([ITEMS]), texts=texts)
    findings.compare(SOURCES, "", stated, derived, "the files")
    findings.not_checked.append("the imported files: they are named by hash, and are not in the bundle")
    if stated.declared:
        findings.not_checked.append("the ranges and directions in sources.json: they were given to ts-import")
    return [Pack(pack_id, table, stated) for pack_id, table in tables.items()]


def check_any_looks(bundle: Bundle, lock: Lock | None, runs: dict[str, list[Figures]]) -> None:
    if lock and lock.stop_early:
        from .grades.looks import check_looks

        with reading(LOOKS):
            check_looks(bundle, lock, runs)


def check_prior(source: Files | str, findings: Findings) -> tuple[list[Figures], str]:
    """Its figures, derived again like this run's, and its bundle hash."""
    own, prefix = Findings(), source if isinstance(source, str) else "(prior)"
    try:
        run = check_up_to_figures(source, own)
        check_any_looks(run.bundle, run.lock, {"this": run.figures})
        return run.figures, run.bundle.bundle_hash()
    except Contradiction as contradiction:
        raise Contradiction(f"{prefix}/{contradiction.args[0]}", *contradiction.args[1:]) from None
    finally:
        findings.problems += [problem._replace(path=f"{prefix}/{problem.path}") for problem in own.problems]
        findings.not_checked += [f"in the prior run, {what}" for what in own.not_checked]
        findings.methods |= own.methods


def list_other_files(bundle: Bundle, frozen: bool) -> None:
    known = {MANIFEST, ITEMS, ESTIMATES, SCORECARD, *([PLAN_HASH, "runs", "attestations"] if frozen else [])}
    if others := {name.partition("/")[0] for name in bundle.names - bundle.hashed.keys()} - known:
        listed = ", ".join(sorted(others))
        bundle.findings.not_checked.append(f"other files, which nothing pins or derives: {listed}")
