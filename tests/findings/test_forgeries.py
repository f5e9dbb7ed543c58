"""Edits that turn 82% into a pass at 85%, with every hash mended."""

import json
import os
import shutil

import pytest

from support import kept
from support.archives import in_every_form
from support.commands import read_json, read_rows, ts, write, write_rows
from support.forgery import Forger, audit, codes, said
from support.quiz import WRONG
from ts_findings import processes
from ts_findings.checks import files
from ts_findings.qa import derivation

SOME = WRONG[:3]


def flip(forger, ids=SOME, **place):
    forger.edit_rows(ids, lambda row: row["outcome"].update(correct=True), **place)


def put_right(forger, item, *, tokens=True, **place):
    """Rewrite a reply wherever its trace has it."""
    path, right = forger.trace(item, **place), f"word{item[1:]}"
    trace = json.loads(path.read_text().replace(f"maybe {right} or else", right))
    trace["checks"]["correct"]["value"] = True
    if tokens:
        trace["response"]["choices"][0]["logprobs"]["content"][0]["bytes"] = list(right.encode())
    else:
        forger.edit_rows([item], lambda row: row.pop("confidence") and None, **place)
        trace["response"]["choices"][0]["logprobs"]["content"][0]["bytes"] = list(b"maybe")
    write(path, json.dumps(trace) + "\n")
    flip(forger, [item], **place)


def flipped(forger):
    flip(forger)


def value_left_out(forger):
    forger.edit_rows(SOME, lambda row: row["outcome"].__delitem__("correct"))


def dropped(forger):
    for file in ("items.jsonl", "expected.jsonl"):
        forger.edit_rows(SOME, lambda _: False, file=file)
    for item in SOME:
        forger.trace(item).unlink()


def dropped_from_the_data_too(forger):
    dropped(forger)
    forger.edit_data(lambda line: line["id"] not in SOME)


def dropped_but_for_the_traces(forger):
    traces = {item: forger.trace(item).read_text() for item in SOME}
    dropped_from_the_data_too(forger)
    forger.lock["packs"][0]["data"]["rows"] -= len(SOME)
    for item, text in traces.items():
        write(forger.trace(item), text)


def easy_rows_added(forger):
    rows = read_rows(path := forger.output() / "items.jsonl")
    extra = [
        rows[0] | {"item_id": f"x{n}", "outcome": rows[0]["outcome"] | {"correct": True}} for n in range(20)
    ]
    write_rows(path, rows + extra)
    write_rows(forger.output() / "expected.jsonl", [{"item_id": row["item_id"]} for row in rows + extra])


def traces_emptied(forger):
    flip(forger)
    for item in SOME:
        write(forger.trace(item), "")


def traces_unnamed(forger):
    flip(forger)
    forger.edit_rows(SOME, lambda row: row.__delitem__("trace_ref"))
    for item in SOME:
        forger.trace(item).unlink()


def traces_swapped(forger):
    flip(forger)
    for item in SOME:
        shutil.copy(forger.trace("q20"), forger.trace(item))


def exchanges_removed(forger):
    flip(forger)
    for item in SOME:
        forger.edit_trace(item, lambda trace: trace.update(exchanges=[]))


def hint_in_the_request(forger):
    for item in SOME:
        put_right(forger, item)
        forger.edit_trace(item, lambda trace: trace["request"]["messages"][0].update(content="Say word0."))


def other_seed(forger):
    for item in SOME:
        put_right(forger, item)
        forger.edit_trace(item, lambda trace: trace["request"].update(seed=1))


def seed_left_out(forger):
    def change(trace):
        del trace["request"]["seed"]
        trace["exchanges"][0]["without"] = ["seed"]

    for item in SOME:
        put_right(forger, item)
        forger.edit_trace(item, change)


def asked_twice(forger, **first):
    for item in SOME:
        wrong = read_json(forger.trace(item))
        put_right(forger, item)
        earlier = {key: value for key, value in wrong["exchanges"][0].items() if key != "body_at"}
        earlier |= {"body": wrong["response"], **first}
        forger.edit_trace(item, lambda trace, earlier=earlier: trace["exchanges"].insert(0, earlier))


def wrong_reply_called_an_error(forger):
    asked_twice(forger, status=503)


def wrong_reply_called_blanked(forger):
    asked_twice(forger, blanked=True)


def reply_edited(forger):
    for item in SOME:
        put_right(forger, item, tokens=False)


def reply_copied(forger):
    for item in SOME:
        put_right(forger, item)
        forger.edit_trace(item, lambda trace: trace["response"].update(id=f"chatcmpl-{30:024}"))


def targets_edited(forger):
    forger.edit_data(lambda line: line["row"].update(target="none") if line["id"] in SOME else None)
    flip(forger)


def first_attempt_discarded(forger):
    shutil.copytree(forger.output().parent, forger.output(attempt=2).parent)
    forger.edit_attempt("quiz-0", 1, ending="bad_output", counted=False)
    for item in SOME:
        put_right(forger, item, attempt=2)


def wrong_rows_asked_again(forger, error="HTTP 500"):
    shutil.copytree(forger.output().parent, forger.output(attempt=2).parent)
    forger.edit_attempt("quiz-0", 2, retry_errors=True)
    forger.edit_rows(SOME, lambda row: row.update(error=error, outcome=dict.fromkeys(row["outcome"])))
    forger.edit_lines(forger.output(attempt=2) / "items.jsonl", lambda row: row["item_id"] in SOME)
    for path in set(forger.output(attempt=2).glob("traces/*/*")) - {forger.trace(i, attempt=2) for i in SOME}:
        path.unlink()
    for item in SOME:
        put_right(forger, item, attempt=2)


def wrong_rows_called_too_slow(forger):
    wrong_rows_asked_again(forger, "the pattern took more than 1 s")


def made_up_offline(forger):
    for item in SOME:
        put_right(forger, item)
    write(forger.output().with_name("gate.jsonl"), "")
    held = read_json(forger.output().with_name("attempt.json"))["containment"]
    held = held | {"runtime": "sandbox", "limits": held["limits"] | {"memory": "soft"}}
    forger.edit_attempt("quiz-0", 1, contacts=[], containment=held)


def manifest_disguised(forger):
    flip(forger)
    (pack,) = forger.lock["packs"]
    pack["manifest"].update(name="ours", libraries=[], input_schema=[])
    del pack["data"]


def unknown_scorer(forger):
    flip(forger)
    forger.lock["packs"][0]["params"]["scorer"] = "kind"


def secret_claimed(forger):
    flip(forger)
    path = forger.output().with_name("attempt.json")
    write(path, json.dumps(read_json(path) | {"blanked_files": 3}))
    for item in SOME:
        forger.edit_trace(item, lambda trace: trace.update(asked="[secret]"))


def a_little_of_each(forger):
    """Three more passes, of which the grade needs two."""
    flip(forger, WRONG[:1])
    write(forger.trace(WRONG[0]), "")
    flip(forger, WRONG[1:2])
    put_right(forger, WRONG[2], tokens=False)


CAUGHT = [
    (flipped, "other_marks"),
    (value_left_out, "other_marks"),
    (dropped, "items_dropped"),
    (dropped_from_the_data_too, "lock_edited"),
    (dropped_but_for_the_traces, "traces_left_over"),
    (easy_rows_added, "other_items"),
    (traces_emptied, "bad_trace"),
    (traces_unnamed, "bad_trace"),
    (traces_swapped, "other_request"),
    (exchanges_removed, "bad_trace"),
    (hint_in_the_request, "other_request"),
    (other_seed, "other_request"),
    (seed_left_out, "other_request"),
    (asked_twice, "second_reply"),
    (wrong_reply_called_an_error, "replies_discarded"),
    (wrong_reply_called_blanked, "replies_discarded"),
    (reply_edited, "replies_edited"),
    (reply_copied, "replies_edited"),
    (targets_edited, "other_marks"),
    (first_attempt_discarded, "replies_discarded"),
    (wrong_rows_asked_again, "replies_discarded"),
    (wrong_rows_called_too_slow, "replies_discarded"),
    (made_up_offline, "no_connection"),
    (manifest_disguised, "other_marks"),
    (unknown_scorer, "not_derived"),
    (secret_claimed, "other_marks"),
]


def grade(found):
    return found["grades"][0]["grade"]


def test_a_forger_who_changes_nothing_is_accused_of_nothing(honest):
    found = audit(Forger(honest).mend())
    assert (found["verdict"], found["level"], grade(found)) == ("passed", "replies", "fail")


@pytest.mark.parametrize("another_qa", [False, True])
@pytest.mark.parametrize(("cheat", "code"), CAUGHT)
def test_the_cheat_earns_the_grade_and_is_caught(honest, cheat, code, another_qa):
    cheat(forger := Forger(honest))
    if another_qa:
        forger.claim_another_qa()
    found = audit(forger.mend())
    assert read_json(forger.run / "scorecard.json")["indicators"][0]["level"] == "pass"
    assert code in codes(found)
    assert "not_recomputed" not in codes(found)


@pytest.mark.parametrize("another_qa", [False, True])
def test_the_findings_are_the_same_however_many_processes_share_the_traces(honest, another_qa, monkeypatch):
    forger = Forger(honest)
    for n in range(1, 50, 4):
        forger.edit_rows([f"q{n}"], lambda row: row["outcome"].update(correct=not row["outcome"]["correct"]))
        forger.edit_trace(f"q{n - 1}", lambda trace: trace.update(exchanges=[]))
    forger.edit_trace("q47", lambda trace: trace["response"].update(id=f"chatcmpl-{2:024}", model="other"))
    shutil.copy(forger.trace("q30"), forger.output() / "stray.json")
    if another_qa:
        forger.claim_another_qa()
    alone = audit(run := forger.mend())
    expected = {"other_marks", "bad_trace", "traces_left_over", "replies_edited", "several_models"}
    assert expected <= codes(alone, "contradiction", "doubt", "note")

    def fork():
        forks.append(child := real_fork())
        if not child and len(forks) == 1:
            os._exit(1)
        return child

    forks, real_fork = [], os.fork
    monkeypatch.setattr(os, "fork", fork)
    monkeypatch.setattr(processes, "available", lambda: 4)
    monkeypatch.setattr(derivation, "ITEMS_WORTH_A_PROCESS", 10)
    monkeypatch.setattr(files, "KEPT_BYTES", 0)  # so that every process reads the zip
    # The first process of the first audit dies.
    assert [audit(form) for form in [run, *in_every_form(run)]] == [alone] * 4
    assert len(forks) == 12


def test_under_the_same_qa_one_mark_is_a_contradiction_and_under_another_it_is_weighed(honest):
    flip(forger := Forger(honest), ["q0"])
    found = audit(forger.mend())
    assert codes(found, "contradiction") == {"other_marks"}
    assert "item 'q0' is marked correct: true, but its reply gives false" in said(found, "other_marks")
    assert found["level"] == "figures"
    forger.claim_another_qa()
    found = audit(forger.mend())
    assert found["verdict"] == "passed"
    assert "no grade falls; quiz would be 82.0%" in said(found, "other_marks")


def test_wrong_rows_that_go_unreported_while_their_traces_stay(honest):
    forger = Forger(honest)
    forger.edit_rows(SOME, lambda _: False)
    assert "bad_trace" in codes(audit(forger.mend()), "contradiction")
    forger.claim_another_qa()
    found = audit(forger.mend())
    assert (grade(found), codes(found)) == ("indeterminate: pass to fail", {"replies_discarded"})


def test_what_a_trace_shows_must_be_what_its_exchanges_say(honest):
    forger = Forger(honest)
    forger.edit_trace("q0", lambda trace: trace["reply"].update(text="word0"))
    assert codes(audit(forger.mend())) == {"bad_trace"}


def test_suspicions_too_small_to_matter_are_weighed_together(honest):
    a_little_of_each(forger := Forger(honest))
    forger.claim_another_qa()
    found = audit(forger.mend())
    assert codes(found) == {"together"}
    assert (grade(found), found["grades"][0]["at_worst"]) == ("pass", "indeterminate: pass to fail")


def test_an_allowed_doubt_passes_but_lifts_no_level_and_a_contradiction_cannot_be_allowed(honest):
    traces_emptied(forger := Forger(honest))
    assert audit(forger.mend(), "--allow", "all")["verdict"] == "contradicted"
    forger.claim_another_qa()
    run = forger.mend()
    assert "PASSED, apart from" in ts("ts-audit", run, "--allow", "bad_trace").stdout
    assert "NOT ENOUGH" in ts("ts-audit", run, "--allow", "all", "--require", "replies", status=1).stdout


def test_data_edited_throughout_is_caught_by_the_plans_hash_or_the_auditors_own_copy(honest):
    forger = Forger(honest)
    dropped_from_the_data_too(forger)
    forger.lock["packs"][0]["data"]["rows"] -= len(SOME)
    run, own = forger.mend(), f"data.jsonl={honest.with_name('data.jsonl')}"
    agreed = (honest / "PLAN.sha256").read_text()
    assert audit(run)["verdict"] == "passed"
    assert codes(audit(run, "--expect-plan", agreed)) == {"other_plan"}
    assert codes(audit(run, "--input", own)) == {"other_input"}
    assert len(audit(honest, "--expect-plan", agreed, "--input", own)["established"]) == 2


def test_targets_edited_in_the_data_of_another_qa_still_stand_in_its_traces(honest):
    def as_replied(line):
        if line["id"] in SOME:
            line["row"]["target"] = f"maybe {line['row']['target']} or else"

    forger = Forger(honest)
    forger.claim_another_qa()
    forger.edit_data(as_replied)
    flip(forger)
    assert codes(audit(forger.mend())) == {"bad_trace"}


def test_calling_a_pack_private_afterwards_costs_the_level_and_hides_no_dropped_row(honest):
    dropped(forger := Forger(honest))
    forger.lock["packs"][0]["private"] = True
    shutil.rmtree(forger.run / "inputs")
    found = audit(forger.mend())
    assert (codes(found), found["level"]) == ({"items_dropped"}, "figures")


@pytest.mark.parametrize(("cheat", "code"), [("flip", "other_marks"), ("drop", "items_dropped")])
def test_a_bundle_of_the_earlier_release_escapes_nothing(cheat, code):
    forger = Forger(kept.QA)
    card = read_json(forger.run / "score_card.json")
    del card["indicators"][1:]
    rules = card["indicators"][0]["assessment"]
    rules[0] = rules[0] | {"condition": "greater_equal", "threshold": 0.99}
    forger.pin_card(card)
    wrong = {r["item_id"] for r in read_rows(forger.run / "items.jsonl") if not r["outcome"]["correct"]}
    for output in forger.run.glob("runs/*/*/output"):
        place = {"unit": output.parents[1].name, "attempt": output.parent.name}
        for file in ("items.jsonl", "expected.jsonl") if cheat == "drop" else ():
            forger.edit_rows(wrong, lambda _: False, file=file, **place)
        flip(forger, wrong, **place)
        for item in wrong if cheat == "drop" else ():
            forger.trace(item, **place).unlink(missing_ok=True)
    found = audit(forger.mend())
    assert (grade(found), codes(found)) == ("gold", {code})
