"""An auditor freezes a bundle's plan again, runs a sample, and compares."""

import json
import random
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from support import kept
from support.bundles import reseal
from support.chat import ChatEndpoint
from support.commands import read_json, read_rows, ts, ts_json, write, write_rows
from support.forgery import audit, call, card, codes, evaluate, finish, pack, said
from support.qa import many, system
from support.runs import Runtime
from ts_core.files import sha256_file
from ts_format.rundir import plan_hash_line

KEY = "sk-auditor-0123456789abcdef"
QUICK = ["--uncontained"]


def model(lift=0.0):
    """Right 80% of the time, and unsure of a fifth of the items. `lift` puts wrong answers right."""

    def respond(request):
        rate = [*[1] * 7, 0.5, 0.5, 0][int(request.prompt) % 10]
        chance = random.Random(request.body["seed"])
        return "yes" if chance.random() < rate or chance.random() < lift / 0.2 else "no"

    return respond


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """The second is sound in every file, but its replies never came from the system."""
    with chdir(tmp_path_factory.mktemp("producer")), pytest.MonkeyPatch.context() as patch:
        patch.setenv("THEIR_KEY", "sk-producer-0123456789")
        write_rows("data.jsonl", many(400))
        made = []
        for name, lift in (("honest", 0), ("made-up", 0.1)):
            with ChatEndpoint(model(lift)) as endpoint:
                made.append(
                    evaluate(name, {"bot": system(endpoint, ["THEIR_KEY"])}, [pack()], card("quiz"), QUICK)
                )
        return made


def freeze_again(bundle, endpoint, *words, into):
    ts(
        "ts-freeze",
        "--from",
        bundle,
        "--seed",
        5,
        "--base-url",
        f"bot={endpoint.base_url}",
        "-o",
        into,
        *words,
    )
    return Path(into)


def rerun(bundle, endpoint, *words, into="again", env=None):
    ts("ts-run", freeze_again(bundle, endpoint, *words, into=into), *QUICK, env=env)
    return into


def edit_lock(run, change):
    lock = read_json(run / "plan.lock.json")
    change(lock)
    write(run / "plan.lock.json", json.dumps(lock))
    (run / "PLAN.sha256").write_bytes(plan_hash_line(sha256_file(run / "plan.lock.json")))


def test_a_record_that_is_ten_points_too_good_is_found_and_an_honest_one_is_not(bundles):
    honest, made_up = bundles
    env = {"THEIR_KEY": KEY + "-unmapped", "MINE": KEY}
    with ChatEndpoint(model()) as endpoint:
        rerun(made_up, endpoint, env=env)
        rerun(honest, endpoint, "--secret", "THEIR_KEY=MINE", into="fair", env=env)
    keys = [request.headers.get("authorization") for request in endpoint.requests]
    assert keys == [None] * 300 + [f"Bearer {KEY}"] * 300
    assert not codes(audit(made_up))
    assert "[rerun_inconsistent]" in ts("ts-audit", made_up, "--rerun", "again", status=1).stdout
    fair = audit(honest, "--rerun", "fair")
    assert not codes(fair)
    assert "on 300 items" in said(fair, "rerun_inconclusive") + " ".join(fair["established"])
    for other, cause in [("again", "is a rerun of the bundle"), (honest, "was not frozen by")]:
        assert cause in ts("ts-audit", honest, "--rerun", other, status=2).stderr


def test_the_worked_value_through_the_commands():
    right = {*range(86)}
    write_rows("data.jsonl", many(100))
    with ChatEndpoint(lambda request: "yes" if int(request.prompt) in right else "no") as endpoint:
        bundle = evaluate("bundle", endpoint, [pack()], flags=QUICK)
        right = {*range(75), 86, 87}
        message = said(audit(bundle, "--rerun", rerun(bundle, endpoint)), "rerun_inconsistent")
        assert "+9.0% (+1.1% to +16.5%); p = 0.011" in message
        edited = freeze_again(bundle, endpoint, "--sample", 1, into="edited")
        edit_lock(edited, lambda lock: lock["systems"]["bot"]["params"].update(model="weaker"))
        ts("ts-run", edited, *QUICK)
    assert "has been edited" in ts("ts-audit", bundle, "--rerun", edited, status=2).stderr


def test_a_baseline_that_was_made_to_look_bad_is_found_too():
    write_rows("data.jsonl", many(40))
    with ChatEndpoint(lambda request: "no" if request.prompt.startswith(marked) else "yes") as endpoint:
        marked, packs = "old 1", [pack("new"), pack("old", params={"prompt": "old {text}"})]
        gain = card("new", threshold=0.1, source="paired_difference", against="old")
        bundle = evaluate("bundle", endpoint, packs, gain, QUICK)
        marked = "never"
        found = audit(bundle, "--rerun", rerun(bundle, endpoint))
    assert "correct of old is lower than chance explains" in said(found, "rerun_inconsistent")


def test_a_run_that_stopped_early_is_sampled_among_the_items_that_it_reports():
    write_rows("data.jsonl", many(2000))
    with ChatEndpoint(lambda request: "yes") as endpoint:
        scores = card("quiz", threshold=0.8, condition="greater_equal_ci_lower")
        bundle = evaluate("bundle", endpoint, [pack()], scores, QUICK, stop_early=True)
        found = audit(bundle, "--rerun", rerun(bundle, endpoint, "--sample", 100))
    assert len(endpoint.requests) == 125 + 100
    assert "at most 5 points too high: on 100 items" in " ".join(found["established"])
    # A producer could hand over such a sample, drawn by a seed of their own.
    sample = finish(Path("again").resolve())
    assert codes(audit(sample)) == {"seeded_sample"}
    assert not codes(audit(sample, "--expect-plan", sha256_file(sample / "plan.lock.json")))


def test_a_bundle_of_the_release_is_run_with_todays_qa():
    call("ts_bundle", kept.copy(kept.QA, "old"), "--archive", "old.zip")
    with kept.model() as (endpoint, _):
        found = audit(kept.QA, "--rerun", rerun("old.zip", endpoint, "--sample", 8))
    assert len(endpoint.requests) == len(read_rows("again/items.jsonl")) == 8
    assert read_json("again/plan.lock.json")["packs"][0]["manifest"]["version"] == "2.0"
    assert "on 8 items" in said(found, "rerun_inconclusive")


def test_the_bundle_chooses_no_private_address_no_code_and_no_earlier_replies():
    write_rows("data.jsonl", many(3))
    with ChatEndpoint(lambda request: "yes") as endpoint:
        shutil.copytree(evaluate("first", endpoint, [pack()], flags=QUICK) / "packs/qa", "packs/kind")
        write("packs/kind/extra.py", "")
        entry = pack(params={"reuse": "earlier"}, inputs={"earlier": "first"}) | {"pack": "kind"}
        bundle = evaluate("bundle", endpoint, [entry], flags=QUICK)
        listed = ts_json("ts-freeze", "--from", bundle, "-o", "again")
        assert listed["packs"][0]["hosts"] == [f"127.0.0.1:{endpoint.port}"]
        assert "it is a private address" in ts("ts-run", "again", *QUICK, status=1).stderr
        assert len(endpoint.requests) == 3
        rerun(bundle, endpoint, into="allowed")
        assert len(endpoint.requests) == 6
    assert (bundle / "packs/kind/extra.py").exists() and not Path("allowed/packs/kind/extra.py").exists()
    assert not Path("allowed/inputs/quiz/earlier").exists()


def test_other_code_runs_only_contained():
    write_rows("data.jsonl", many(3))
    write("app.py", "answer = lambda messages: 'yes'")
    function = {"type": "llm_api", "api": "python", "params": {"call": "app:answer"}}
    own = Runtime("sandbox").pack("rows(60, cluster='one'); rows(60, 70)")
    bundle = evaluate("bundle", {"bot": function}, [pack(inputs={"app.py": "app.py"}), own])
    assert "on ALL its items" in ts("ts-freeze", "--from", bundle, "-o", "again").stdout
    assert ts("ts-run", "again", "--uncontained", status=2).stderr.count("so it runs only contained") == 2
    ts("ts-run", "again")
    assert "on 11 items" in said(audit(bundle, "--rerun", "again"), "rerun_inconclusive")


def test_a_lock_that_no_freeze_wrote_is_refused(bundles):
    for change, cause in [
        (lambda lock: lock["packs"][0].update(id="../up", private=True), "whose name is not plain"),
        (lambda lock: lock["systems"]["bot"].update(headers={"x": "${HOME}"}), "is not one of its `secrets`"),
        (lambda lock: lock["packs"][0]["params"].update(kinder=True), "your qa cannot run it"),
    ]:
        run = Path("forged")
        shutil.rmtree(run, ignore_errors=True)
        shutil.copytree(bundles[0], run, ignore=shutil.ignore_patterns("runs"))
        edit_lock(run, change)
        reseal(run)
        assert cause in ts("ts-freeze", "--from", run, "-o", "again", status=2).stderr
        assert not Path("again").exists()
