import json
import shutil
from pathlib import Path

import pytest

from support import kept
from support.bundles import reseal
from support.commands import read_json, ts, write, write_rows


def test_the_report_lands_beside_the_bundle_and_is_the_same_each_time(bundle):
    shutil.copytree(bundle, "run")
    shown = ts("ts-report", "run", "--print-audit", "-o", "other.html").stdout
    assert shown == ts("ts-audit", "run").stdout + "\nother.html: written\n"
    ts("ts-report", ".", cwd="run")
    page = Path("run.html").read_text()
    assert ts("ts-report", "run/", "-o", "-").stdout == page
    assert str(Path.cwd()) not in page
    ts("ts-verify", "run")


def test_a_bundle_that_does_not_verify_is_refused(bundle):
    shutil.copytree(bundle, "run")
    Path("run/runs/after-0/1/output/0.json").write_text("{}")
    assert "hash mismatch" in ts("ts-report", "run", status=2).stderr
    assert not Path("run.html").exists()


@pytest.mark.parametrize("sealed", [True, False])
def test_a_forged_grade_is_refused(bundle, sealed):
    shutil.copytree(bundle, "run")
    scorecard = read_json("run/scorecard.json")
    scorecard["indicators"][0] |= {"verdict": "graded", "level": "good", "between": []}
    write("run/scorecard.json", json.dumps(scorecard))
    reseal("run") if sealed else Path("run/MANIFEST.json").unlink()
    refused = ts("ts-report", "run", "--print-audit", status=2)
    assert "contradiction" in refused.stderr and refused.stdout.startswith("run: FAILED.")
    assert not Path("run.html").exists()


def test_caveats_are_worded_from_their_codes_and_an_auditors_options_count(bundle):
    shutil.copytree(bundle, "run", ignore=shutil.ignore_patterns("MANIFEST.json", "scorecard.json"))
    estimates = read_json("run/estimates.json") | {"not_covered": ["Certified flawless."]}
    write("run/estimates.json", json.dumps(estimates))
    plan_hash = Path("run/PLAN.sha256").read_text().split()[0]
    page = ts("ts-report", "run", "--expect-plan", plan_hash, "-o", "-").stdout
    assert "flawless" not in page and "luck of the draw" in page and "the one that you expected" in page
    assert "not the one" in ts("ts-report", "run", "--expect-plan", "0" * 64, status=2).stderr


def test_the_page_of_an_archive_names_the_attestations_that_came_with_it():
    kept.copy(kept.IMPORTED)
    assert "--signers" not in ts("ts-report", "run", "-o", "-").stdout
    shutil.copytree(kept.KEPT / "expired-0.1.0", ".", dirs_exist_ok=True)
    ts("ts-bundle", "run", "--archive", "sent.zip")
    ts("ts-report", "sent.zip")
    assert "--signers ALLOWED_SIGNERS --tsa-ca AUTHORITY.pem" in Path("sent.html").read_text()


def test_nothing_is_written_into_a_bundle(bundle):
    assert "sealed" in ts("ts-report", bundle, "-o", bundle / "report.html", status=2).stderr


def test_absent_or_stale_estimates_are_refused():
    write_rows("run/items.jsonl", [{"item_id": "a", "outcome": {"ok": False}}])
    assert "run ts-estimate first" in ts("ts-report", "run", status=2).stderr
    ts("ts-estimate", "run")
    write_rows("run/items.jsonl", [{"item_id": "a", "outcome": {"ok": True}}])
    assert "is stale" in ts("ts-report", "run", status=2).stderr
