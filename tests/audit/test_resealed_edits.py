"""Twenty edits followed by sealing again. Hashes alone pass them all.

Each forger also puts right every hash that the edit disturbs, so that only the facts give it away.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from support import evidence
from support.attestation import Authority, serving, ssh_key
from support.bundles import reseal, sha256_of
from support.commands import read_json, read_rows, ts, ts_json, write, write_rows
from support.forging import RUN, edit_json, edit_rows, rehash, replace_everywhere
from ts_format import trees

LADDER = [
    {"level": "A", "condition": "greater_equal_ci_lower", "threshold": 0.9},
    {"level": "B", "condition": "greater_equal", "threshold": 0},
]
CARD = {
    "score_card_name": "card",
    "levels": ["A", "B"],
    "indicators": [
        {"id": "overall", "metric": {"name": "correct"}, "assessment": LADDER},
        {"id": "worst", "metric": {"source": "worst_stratum", "name": "correct"}, "assessment": LADDER},
    ],
}


def frozen(project):
    rows = [
        {
            "item_id": f"q{n:02}",
            "stratum": {"language": "yo" if n < 40 else "en"},
            "outcome": {"correct": n >= 20},
        }
        for n in range(80)
    ]
    manifest = {"outcomes": ["correct"], "strata": [{"name": "language"}]}
    outputs = {"0-0-1/items.jsonl": rows, "1-0-1/items.jsonl": rows}
    return evidence.freeze(
        project, [evidence.add_pack(project, "quiz", manifest, outputs, replicates=2)], CARD
    )


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    project = tmp_path_factory.mktemp("honest")
    run, (key, _), authority = frozen(project), ssh_key(project / "lab"), Authority(project / "tsa")
    with serving(authority.reply) as url:
        ts("ts-attest", run, "--key", key, "--tsa", url)
        evidence.run_to_the_end(run)
        for stage in ("ts-estimate", "ts-grade", "ts-bundle"):
            ts(stage, run)
        ts("ts-attest", run, "--key", key, "--tsa", url)
    return project


@pytest.fixture
def copied(honest):
    shutil.copytree(honest, ".", dirs_exist_ok=True)


def redo():
    rehash()
    (RUN / "MANIFEST.json").rename("old-seal")
    ts("ts-estimate", RUN)
    ts("ts-grade", RUN)
    Path("old-seal").rename(RUN / "MANIFEST.json")


def passing(rows):
    return [row for row in rows if row["outcome"]["correct"]]


def flip_an_outcome():
    edit_rows(lambda rows: [{**rows[0], "outcome": {"correct": True}}, *rows[1:]])


def flip_an_outcome_and_redo():
    flip_an_outcome()
    redo()


def drop_failing_rows():
    edit_rows(passing, in_runs=True)
    redo()


def duplicate_passing_rows():
    edit_rows(
        lambda rows: rows + [{**row, "item_id": f"{row['item_id']}b"} for row in passing(rows)], in_runs=True
    )
    redo()


def move_failing_rows():
    edit_rows(
        lambda rows: [r if r["outcome"]["correct"] else {**r, "stratum": {"language": "en"}} for r in rows]
    )
    redo()


def narrow_an_interval():
    edit_json("estimates.json", lambda estimates: estimates["estimates"][0].update(low=0.74))


def delete_the_worst_stratum():
    edit_json("estimates.json", lambda estimates: estimates["estimates"].pop())


def raise_a_grade():
    edit_json("scorecard.json", lambda grades: grades["indicators"][0].update(level="A"))


def edit_the_lock():
    edit_json("plan.lock.json", lambda lock: lock.update(plan_name="another"))


def edit_the_lock_and_its_hash():
    edit_the_lock()
    write(RUN / "PLAN.sha256", f"{sha256_of(RUN / 'plan.lock.json')}  plan.lock.json\n")


def swap_the_pack():
    before = sha256_of(RUN / "plan.lock.json")
    write(RUN / "packs/quiz/entrypoint.py", "print('a stricter examiner')\n")
    pin = trees.pin(RUN / "packs/quiz")
    edit_json(
        "plan.lock.json", lambda lock: lock["packs"][0]["folder"].update(sha256=pin.sha256, size=pin.size)
    )
    replace_everywhere(before, sha256_of(RUN / "plan.lock.json"))


def remove_a_replicate():
    shutil.rmtree(RUN / "runs/quiz-1")
    edit_rows(lambda rows: rows[:80])
    write_rows(RUN / "ledger/RUNLOG.jsonl", read_rows(RUN / "ledger/RUNLOG.jsonl")[::2])
    redo()


def change_an_exit_code():
    first, *rest = read_rows(RUN / "ledger/RUNLOG.jsonl")
    write_rows(RUN / "ledger/RUNLOG.jsonl", [{**first, "exit_code": 1}, *rest])


def delete_the_ledger():
    shutil.rmtree(RUN / "ledger")


def delete_the_rows():
    (RUN / "items.jsonl").unlink()


def lower_a_threshold():
    card = write("lenient.yaml", json.dumps(CARD).replace("0.9", "0.3"))
    ts("ts-grade", RUN, "-s", card, "--out", "lenient.json")
    shutil.copy("lenient.json", RUN / "scorecard.json")
    edit_json("scorecard.json", lambda grades: grades.update(preregistered=True))


def drop_an_indicator():
    edit_json("scorecard.json", lambda grades: grades["indicators"].pop())


def change_the_plan_everywhere():
    before = sha256_of(RUN / "plan.lock.json")
    edit_the_lock()
    replace_everywhere(before, sha256_of(RUN / "plan.lock.json"))


def change_outcomes_everywhere():
    edit_rows(lambda rows: [{**row, "outcome": {"correct": True}} for row in rows], in_runs=True)
    redo()


def backdate_every_time():
    replace_everywhere(r'"\d{4}(-\d\d-\d\dT)', r'"2001\1')


EDITS = [
    (flip_an_outcome, 'item q00: outcome is {"correct": true}, but from runs/ it is {"correct": false}'),
    (flip_an_outcome_and_redo, "items.jsonl: quiz, replicate 0, item q00: outcome is"),
    (drop_failing_rows, "runs/quiz-0/1/attempt.json: rows is 80, but from its rows it is 60"),
    (duplicate_passing_rows, "runs/quiz-1/1/attempt.json: rows is 80, but from its rows it is 140"),
    (move_failing_rows, 'item q00: stratum is {"language": "en"}, but from runs/ it is {"language": "yo"}'),
    (narrow_an_interval, "estimates.json: quiz correct: low is 0.74, but from the rows it is 0.645"),
    (delete_the_worst_stratum, 'quiz correct [language="yo"] is called for, and is absent'),
    (raise_a_grade, 'scorecard.json: overall: level is "A", but from the card it is "B"'),
    (edit_the_lock, "plan.lock.json: does not have the hash in PLAN.sha256"),
    (edit_the_lock_and_its_hash, "runs/quiz-0/1/attempt.json: plan_sha256 is"),
    (swap_the_pack, "runs/quiz-0/1/attempt.json: pack_pin is"),
    (remove_a_replicate, "runs/quiz-1: is in the plan, and has no attempt that succeeded"),
    (change_an_exit_code, "ledger/RUNLOG.jsonl: line 1: exit_code is 1, but from runs/ it is 0"),
    (delete_the_ledger, "ledger/RUNLOG.jsonl: is missing"),
    (delete_the_rows, "items.jsonl: is missing"),
    (lower_a_threshold, 'scorecard.json: overall: level is "A", but from the card it is "B"'),
    (drop_an_indicator, "scorecard.json: worst is in the card, and is absent"),
    (change_the_plan_everywhere, None),
    (change_outcomes_everywhere, None),
    (backdate_every_time, None),
]


@pytest.mark.parametrize(("edit", "contradiction"), EDITS, ids=[edit.__name__ for edit, _ in EDITS])
def test_the_signature_catches_every_edit_and_recomputing_all_but_the_consistent(copied, edit, contradiction):
    edit()
    rehash()
    reseal(RUN)
    ts("ts-verify", RUN)
    assert (
        "bad signature: run.manifest.sig" in ts("ts-verify", RUN, "--signers", "lab.signers", status=1).stdout
    )
    assert (contradiction or "recomputed") in ts("ts-recompute", RUN, status=1 if contradiction else 0).stdout


def test_the_honest_bundle_passes_and_says_who_attested_the_plan_and_when(copied):
    ts("ts-recompute", RUN)
    said = ts("ts-verify", RUN, "--signers", "lab.signers", "--tsa-ca", "tsa/ca.crt").stdout
    assert re.sub(r"\d{4}-\S+Z", "THEN", said).splitlines() == [
        "run: verified",
        "  bundle signed by lab@example.org",
        "  bundle timestamped THEN",
        "  plan signed by lab@example.org",
        "  plan timestamped THEN",
    ]


def test_a_changed_plan_fails_its_earlier_attestations_even_if_the_lab_signs_the_bundle_again(copied):
    change_the_plan_everywhere()
    rehash()
    reseal(RUN)
    for path in Path().glob("run.manifest.*"):
        path.unlink()
    with serving((authority := Authority("second")).reply) as url:
        ts("ts-attest", RUN, "--key", "lab", "--tsa", url)
    both = write("both.pem", authority.ca.read_text() + Path("tsa/ca.crt").read_text())
    assert (
        "bad signature: plan.lock.json.sig"
        in ts("ts-verify", RUN, "--signers", "lab.signers", status=1).stdout
    )
    assert "bad timestamp: plan.lock.json.tsr" in ts("ts-verify", RUN, "--tsa-ca", both, status=1).stdout


def test_a_plan_cannot_be_attested_once_its_run_has_begun_nor_sealed_until_it_ends():
    run, (key, signers) = frozen("project"), ssh_key("lab")
    assert "not finished" in ts("ts-bundle", run, status=2).stderr
    ts("ts-run", run, "--uncontained", "--unit", "quiz-0")
    assert "the run has begun" in ts("ts-attest", run, "--key", key, status=2).stderr
    assert "not finished" in ts("ts-bundle", run, status=2).stderr
    evidence.run_to_the_end(run)
    assert ts_json("ts-bundle", run)["run_ledger"] == "complete"
    ts("ts-attest", run, "--key", key)
    assert "plan not signed" in ts("ts-verify", run, "--signers", signers).stdout
    assert "estimates.json: is missing" in ts("ts-recompute", run, status=1).stdout


@pytest.mark.parametrize(
    "name",
    [
        "plan.lock.json",
        "packs/quiz/entrypoint.py",
        "runs/quiz-1/1/output/items.jsonl",
        "items.jsonl",
        "estimates.json",
    ],
)
def test_a_run_that_changed_after_a_later_stage_read_it_is_not_sealed(copied, name):
    (RUN / "MANIFEST.json").unlink()
    write(RUN / name, (RUN / name).read_text() + "\n")
    assert "has changed since" in ts("ts-bundle", RUN, status=2).stderr


def edit_attempt(change, folder="runs/quiz-0/1"):
    """In all three places that record it."""
    edit_json(f"{folder}/attempt.json", change)
    attempt = read_json(RUN / folder / "attempt.json")
    edit_json(
        f"{folder}/started.json", lambda started: started.update({key: attempt[key] for key in started})
    )
    events = read_rows(RUN / "ledger/RUNLOG.jsonl")
    write_rows(RUN / "ledger/RUNLOG.jsonl", [{"event": "attempt", **attempt}, *events[1:]])


def log_a_connection(host="answers.example", allowed=True):
    opened = {"event": "open", "connection": 1, "host": host, "port": 443, "allowed": allowed}
    write_rows(RUN / "runs/quiz-0/1/gate.jsonl", [opened])


def blank_a_host_that_was_reached():
    log_a_connection("[secret]")
    contact = {"host": "[secret]", "port": 443, "allowed": True}
    contacts = [contact | {"connections": 1, "bytes_sent": 0, "bytes_received": 0}]
    edit_attempt(lambda attempt: attempt.update(contacts=contacts))
    edit_json("environment.json", lambda environment: environment["packs"][0].update(contacts=contacts))


def delete_the_gates_log():
    (RUN / "runs/quiz-0/1/gate.jsonl").unlink()


def claim_docker():
    replace_everywhere('"uncontained"', '"docker"')
    edit_json("environment.json", lambda environment: environment.update(contained=True))


def claim_the_sandbox():
    claim_docker()
    replace_everywhere('"docker"', '"sandbox"')


def add_a_claim_to_an_attempt():
    edit_attempt(lambda attempt: attempt.update(witnessed=True))


def empty_the_record_of_a_start():
    write(RUN / "runs/quiz-0/1/started.json", "{}")


def try_again_after_a_success():
    shutil.copytree(RUN / "runs/quiz-0/1", RUN / "runs/quiz-0/2")
    for name in ("attempt.json", "started.json"):
        edit_json(f"runs/quiz-0/2/{name}", lambda record: record.update(attempt=2))


def drop_a_caveat():
    edit_json("estimates.json", lambda estimates: estimates["caveats"].pop())


def claim_the_old_method():
    edit_json("estimates.json", lambda estimates: estimates["estimates"][0].update(method="wilson/1"))


def claim_the_old_estimates():
    edit_json("estimates.json", lambda estimates: estimates.update(format="ts-estimates/1"))


def claim_the_old_grading():
    edit_json("scorecard.json", lambda grades: grades.update(method="grading/1"))


def claim_the_old_scorecard():
    edit_json("scorecard.json", lambda grades: grades.update(format="ts-scorecard/1", method="grading/1"))


def claim_a_direction():
    edit_json("estimates.json", lambda estimates: estimates["estimates"][0].update(higher_is_better=False))


def claim_an_adjustment():
    edit_json("estimates.json", lambda estimates: estimates.update(m=10))


def put_the_best_stratum_first():
    edit_json("estimates.json", lambda estimates: estimates["estimates"].reverse())


def swap_two_grades():
    edit_json("scorecard.json", lambda grades: grades["indicators"].reverse())


def add_an_assessors_praise():
    write(RUN / "audit.json", json.dumps({"responses": {"overall": {"level": "A", "evidence": "fine"}}}))
    edit_json("scorecard.json", lambda grades: grades["inputs"].update({"audit.json": ""}))


FURTHER_EDITS = [
    (log_a_connection, 'contacts is [], but from gate.jsonl it is [{"host": "answers.example"'),
    (blank_a_host_that_was_reached, "reached [secret]:443, which the plan does not allow"),
    (delete_the_gates_log, "runs/quiz-0/1/gate.jsonl: is missing"),
    (claim_docker, "cannot have run in docker"),
    (claim_the_sandbox, "cannot have run in sandbox"),
    (add_a_claim_to_an_attempt, "is not understood: it has or lacks witnessed"),
    (empty_the_record_of_a_start, "started.json: unit is absent, but from attempt.json"),
    (try_again_after_a_success, "runs/quiz-0/2/attempt.json: follows a success"),
    (drop_a_caveat, 'caveats is [{"code": "sampling_only"}], but'),
    (claim_the_old_method, 'method is "wilson/1", but from the rows it is "wilson/2"'),
    (claim_the_old_estimates, "estimates.json: is in version 1, though it follows from a plan.lock.json"),
    (claim_the_old_grading, 'method is "grading/1", but from the files it is "grading/2"'),
    (claim_the_old_scorecard, "scorecard.json: is in version 1, though"),
    (claim_a_direction, "higher_is_better is false, but"),
    (claim_an_adjustment, "m is 10, but"),
    (put_the_best_stratum_first, "its estimates are out of order"),
    (swap_two_grades, "has an indicator twice, misplaced"),
    (add_an_assessors_praise, "audit.json: answers a question that the card does not ask"),
]


@pytest.mark.parametrize(("edit", "said"), FURTHER_EDITS, ids=[edit.__name__ for edit, _ in FURTHER_EDITS])
def test_the_records_around_the_rows_cannot_be_edited_either(copied, edit, said):
    edit()
    rehash()
    assert said in ts("ts-recompute", RUN, status=1).stdout


def test_added_words_and_files_are_said_to_be_unchecked(copied):
    edit_json("estimates.json", lambda estimates: estimates["not_covered"].append("It is safe."))
    edit_json(
        "scorecard.json", lambda grades: grades["indicators"][0].update(reason="nearly A", items_to_settle=1)
    )
    write(RUN / "certificate.txt", "Passed")
    rehash()
    said = ts_json("ts-recompute", RUN)["not_checked"]
    assert "advice and wording: not_covered, and each grade's reason and items_to_settle" in said
    assert "other files, which nothing pins or derives: certificate.txt" in said
