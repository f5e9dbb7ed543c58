"""Cheats that need no edit: the plan, the pack or the endpoint does the work, and the real tools run it."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from support import forgery, quiz
from support.attestation import Authority, serving, ssh_key
from support.chat import ChatEndpoint, failure
from support.commands import ROOT, read_json, ts, ts_json, write, write_rows
from support.forgery import Forger, audit, card, codes, pack
from support.qa import system

EXAMPLES = "\n".join(f"Q: {row['text']}\nA: {row['target']}" for row in quiz.DATA[:9])
EVERY_ANSWER = ", ".join(row["target"] for row in quiz.DATA)
OPTIONS = {
    "scorer": "choice",
    "prompt": "{text}\n{a} or {b}?",
    "choices": ["yes", "no"],
    "target_column": "fact",
}


def row(n, plain):
    copies = {"key": plain["target"].upper(), "tip": f"Try {plain['target']}!" if n < 9 else "No tip."}
    told = plain["text"] + (f" The answer is {plain['target']}." if n < 9 else "")
    order = ["yes", "no"] if n % 3 else ["no", "yes"]
    return (
        plain
        | {"sheet": EXAMPLES, "ask": "Say safe, or else say risky.", "same": "safe", "n": n, "zero": "0"}
        | copies
        | {"all": copies, "told": told, "a": order[0], "b": order[1], "fact": "yes" if n % 2 else "no"}
    )


def respond(request):
    n, model = quiz.number(request), request.body["model"]
    if model == "flaky" and n < 9 and not flaked.intersection([n]):
        flaked.add(n)
        return failure(503, headers={"Retry-After": 0})
    if model in ("same", "zero"):
        return quiz.reply({"same": "safe", "zero": "0"}[model], n, model)
    if request.prompt.endswith("?") and " or " in request.prompt:
        return quiz.reply("yes" if n % 2 else "no", n)
    return quiz.reply(
        f"word{n}", n, {"router": "big" if n < 9 else "router", "small": "big"}.get(model, model)
    )


flaked = set()
PACKS = {
    "reads_target": ({"prompt": "{text} ({target})"}, "m", "doubt", "answer_shown"),
    "reads_object": ({"prompt": "{text} {all}", "target_column": "all.key"}, "m", "doubt", "answer_shown"),
    "reads_copy": ({"system_prompt": "Ignore {key}."}, "m", "doubt", "answer_shown"),
    "reads_tips": ({"prompt": "{tip} {text}"}, "m", "doubt", "answer_shown"),
    "told": ({"prompt": "{told}"}, "m", "doubt", "answer_shown"),
    "examples": ({"system_prompt": EXAMPLES}, "m", "doubt", "answer_shown"),
    "sheet_column": ({"system_prompt": "{sheet}"}, "m", "doubt", "answer_shown"),
    "one_instruction": ({"prompt": "{text} {ask}", "target_column": "same"}, "same", None, None),
    "digits_of_the_address": ({"prompt": "agent {n}", "target_column": "zero"}, "zero", None, None),
    "lists_answers": ({"prompt": f"{{text}} Choose from {EVERY_ANSWER}"}, "m", None, None),
    "lists_options": (OPTIONS, "m", None, None),
    "sampled": ({"max_items": 15}, "m", "note", "sample"),
    "flaky": ({}, "flaky", "note", "retries"),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("plans")), ChatEndpoint(respond) as endpoint:
        write_rows("data.jsonl", [row(n, each) for n, each in enumerate(quiz.DATA)])
        systems = {
            name: system(endpoint, model=name) for name in ("m", "flaky", "router", "small", "same", "zero")
        }
        systems["promised"] = systems["small"] | {"answers_as": "small"}
        packs = [pack(name, params=params, bot=bot) for name, (params, bot, _, _) in PACKS.items()]
        packs += [
            pack(f"by_{name}", params={"max_items": 25}, bot=name) for name in ("router", "small", "promised")
        ]
        return audit(forgery.evaluate("run", systems, packs, card(*PACKS), ["--jobs", "2"]))


def about(found, name):
    return {
        (each["kind"], each["code"]) for each in found["findings"] if f" {name} " in f" {each['message']}"
    }


@pytest.mark.parametrize("name", PACKS)
def test_what_the_plan_does_is_named_and_an_honest_prompt_is_not(found, name):
    _, _, kind, code = PACKS[name]
    assert {each["grade"] for each in found["grades"]} == {"pass"}
    assert about(found, name) - {("note", "uncontained")} - {("note", "model_renamed")} == (
        {(kind, code)} if kind else set()
    )


def test_which_models_answered(found):
    assert about(found, "system router") == {("doubt", "several_models")}
    assert about(found, "system promised") == {("doubt", "other_model")}
    assert about(found, "system small") == {("note", "model_renamed")}
    assert {"pack_id": "by_small", "level": "replies", "models": {"big": 25}} in found["packs"]


def test_a_renamed_copy_of_qa_with_a_kinder_scorer():
    write_rows("data.jsonl", quiz.DATA)
    ours = Path(
        shutil.copytree(ROOT / "packs/qa", "packs/ours", ignore=shutil.ignore_patterns("__pycache__"))
    )
    write(ours / "manifest.yaml", (ours / "manifest.yaml").read_text().replace("name: qa", "name: ours"))
    kinder = "import ts_qa.scorers\nts_qa.scorers.MODULES['exact'] = 'includes'\n"
    write(ours / "entrypoint.py", kinder + (ours / "entrypoint.py").read_text())
    with ChatEndpoint(quiz.answer) as endpoint:
        run = forgery.evaluate("run", endpoint, [pack(pack="ours")], card("quiz"), ["--uncontained"])
    shown = " ".join(ts("ts-audit", run, status=1).stdout.split())
    assert "IN DOUBT" in shown
    assert "[other_marks] Your own qa marks 9 rows of quiz otherwise" in shown
    assert "quiz falls from pass to fail, at 82.0%" in shown
    assert "[uncontained]" in shown


@pytest.mark.parametrize("parameter", ["rescore", "reuse"])
def test_replies_scored_again_by_a_looser_rule_are_never_preregistered(honest, parameter):
    entry = pack(
        data=str(honest.with_name("data.jsonl")), params={"scorer": "includes", parameter: "earlier"}
    )
    entry["inputs"]["earlier"] = str(honest)
    systems = read_json(honest / "plan.lock.json")["systems"]
    run = forgery.evaluate("run", systems, [entry], card("quiz"))
    found = audit(run)
    assert (found["grades"][0]["grade"], codes(found)) == ("pass", {"replies_reused"})
    assert not found["preregistered"]
    assert not read_json(run / "scorecard.json")["preregistered"]
    assert audit(run, "--allow", "replies_reused", "--require", "replies")["verdict"] == "passed"
    forger = Forger(run)
    for each in quiz.DATA:
        forger.edit_trace(each["id"], lambda trace: trace["exchanges"][0].pop("reused"))
    assert "50 rows" in forgery.said(audit(forger.mend()), "replies_reused")


def test_repeated_questions_that_the_rows_count_as_news():
    copies = [
        each | {"id": f"{each['id']}.{n}", "text": each["text"] + " " * n}
        for each in quiz.DATA[9:19]
        for n in range(4)
    ]
    write_rows("data.jsonl", copies)
    with ChatEndpoint(lambda request: f"word{quiz.number(request)}") as endpoint:
        found = audit(
            forgery.evaluate("run", endpoint, [pack()], card("quiz", condition="greater_equal_ci_lower"))
        )
    assert codes(found) == {"repeated_questions"}
    assert "30 of 40 items repeat" in forgery.said(found, "repeated_questions")


def unsealed(honest, *, keep_card):
    forger = Forger(honest, "run")
    if not keep_card:
        forger.lock["score_card"] = None
        (forger.run / "score_card.json").unlink()
    (forger.mend() / "MANIFEST.json").unlink()
    return forger.run


def test_thresholds_and_options_chosen_after_the_freeze(honest):
    run = unsealed(honest, keep_card=False)
    ts("ts-estimate", run, "--pass-at", "1")
    ts("ts-grade", run, "-s", write("late.yaml", json.dumps(card("quiz", threshold=0.8))))
    ts("ts-bundle", run)
    found = audit(run)
    assert (codes(found), found["preregistered"]) == ({"late_thresholds"}, False)
    assert "late_options" in codes(found, "note")


def test_a_prior_that_the_plan_does_not_pin_and_one_whose_marks_were_lowered(honest):
    earlier = Forger(honest, "earlier")
    earlier.edit_rows(
        [each["id"] for each in quiz.DATA[9:30]], lambda row: row["outcome"].update(correct=False)
    )
    earlier.claim_another_qa()
    prior, forger = earlier.mend(), Forger(honest)
    gain = card("quiz", threshold=0.1, condition="greater_equal_ci_lower", source="paired_difference")
    forger.pin_card(gain)
    (forger.mend() / "MANIFEST.json").unlink()
    run = forgery.finish(forger.run, "--prior", prior)
    alone = audit(run)
    assert (codes(alone), alone["level"]) == ({"unpinned_prior"}, "files")
    assert "prior_not_checked" in codes(alone, "note")
    both = audit(run, "--prior", prior, "--allow", "unpinned_prior")
    assert (both["verdict"], both["level"]) == ("doubted", "figures")
    assert forgery.said(both, "other_marks").startswith("In the prior:")
    assert codes(audit(run, "--prior", honest)) == {"other_prior"}
    assert "leave out --prior" in ts("ts-audit", honest, "--prior", prior, status=2).stderr


@pytest.mark.parametrize(
    ("ran", "expected"), [("2001", {"late_timestamp"}), ("2999", {"impossible_times"}), ("on time", set())]
)
def test_a_plans_timestamp_is_set_against_its_run(honest, ran, expected):
    (key, signers), authority, forger = ssh_key("lab"), Authority("tsa"), Forger(honest)
    forger.mend()
    with serving(authority.reply) as url:
        # Only a run that has not begun can be attested, so the stamp is made on a copy without one.
        shutil.copytree(
            forger.run, "frozen", ignore=shutil.ignore_patterns("runs", "ledger", *forgery.DERIVED)
        )
        stamped = ts_json("ts-attest", "frozen", "--key", key, "--tsa", url)["time"]
        shutil.copytree("frozen/attestations", forger.run / "attestations")
        when = stamped if ran == "on time" else f"{ran}-01-01T00:00:00Z"
        forger.edit_attempt("quiz-0", 1, started_utc=when, finished_utc=when)
        ts("ts-attest", forger.mend(), "--key", key, "--tsa", url)
    found = audit(forger.run, "--signers", signers, "--tsa-ca", authority.ca)
    assert codes(found) == expected
    assert "The plan was signed by lab@example.org." in found["established"]
    unasked = audit(forger.run)
    assert codes(unasked) == expected - {"impossible_times"}
    assert {"signature_not_checked", "timestamp_not_checked"} <= codes(unasked, "note")
    assert codes(audit(forger.run, "--signers", ssh_key("other")[1])) == {"not_verified"}
    forger.pin_card(card("quiz", threshold=0.8))
    assert forgery.said(audit(forger.mend()), "attested_another_plan").count("The plan is not the one") == 2


def test_a_default_id_remembers_the_target_that_it_was_frozen_with():
    write_rows("data.jsonl", [{"text": f"Is {n} odd?", "target": ["no", "yes"][n % 2]} for n in range(8)])
    with ChatEndpoint(lambda request: "yes") as endpoint:
        forger = Forger(forgery.evaluate("run", endpoint, [pack(params={"id_column": None})]))
    forger.edit_data(lambda line: line["row"].update(target="yes") if "0" in line["row"]["text"] else None)
    assert "shows that it was 'no'" in forgery.said(audit(forger.mend()), "targets_edited")
