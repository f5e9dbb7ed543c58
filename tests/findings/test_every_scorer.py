"""Each API with each scorer: the honest run passes, and any one change that would alter a row is found."""

import json
import random
from contextlib import chdir

import pytest

from support import forgery
from support.chat import ChatEndpoint, Response
from support.commands import read_rows, write, write_rows
from support.forgery import Forger, audit, codes
from support.providers import CALL, REPLIES
from support.qa import system
from support.runs import need_sandbox
from ts_qa import scorers

APIS = [*REPLIES, "http", "python"]
ITEMS = 6
CHECKS = {
    "exact": {"scorer": "exact", "pattern": "(?m)^.*\\Z"},
    "correct": {"scorer": "choice"},
    "includes": {"scorer": "includes"},
    "regex": {"scorer": "regex", "pattern": "(ruby|jade)"},
    "matches": {"scorer": "matches", "pattern": "ruby"},
    "number": {"scorer": "number", "target_column": "carats", "pattern": '"carats": (\\d+)'},
    "json": {"scorer": "json", "target_column": "record"},
    "tool_call": {"scorer": "tool_call", "target_column": "call"},
    "judge": {"scorer": "judge", "rubric": "It names {target}."},
    "manifest": {"scorer": "manifest", "kind": "gem", "kind_schemas": {"gem": "gem.json"}},
    "python": {"scorer": "python", "call": "app:check"},
}
RIGHT, WRONG = ({"gem": gem, "carats": carats} for gem, carats in (("ruby", 7), ("jade", 8)))
APP = f"""
def text(prompt):
    record = {WRONG!r} if prompt.endswith(("0", "1")) else {RIGHT!r}
    return "```json\\n" + __import__("json").dumps(record) + "\\n```\\n" + record["gem"]

def answer(messages):
    return text(messages[-1]["content"])

def check(reply, row):
    return "ruby" in reply
"""


def respond(request):
    exec(APP, app := {})
    api, text = request.path.split("/")[1], app["text"](request.prompt)
    if "<answer-" in request.prompt:
        return Response(REPLIES[api]("VERDICT: PASS" if "ruby" in request.prompt else "VERDICT: FAIL"))
    return Response(
        {"text": text} if api == "http" else REPLIES[api](text, call=CALL if "ruby" in text else None)
    )


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    need_sandbox()
    with chdir(tmp_path_factory.mktemp("scorers")), ChatEndpoint(respond) as endpoint:
        wanted = {"target": "ruby", "carats": 7, "record": RIGHT, "call": CALL}
        rows = [{"id": f"q{n}", "text": f"Name gem {n}", **wanted} for n in range(ITEMS)]
        write_rows("data.jsonl", [*rows[:-1], rows[-1] | {"target": "jade"}])
        write("app.py", APP)
        write("gem.json", json.dumps({"type": "object", "properties": {"gem": {"const": "ruby"}}}))
        base = endpoint.base_url.removesuffix("/v1")
        systems = {api: system(endpoint, api=api, base_url=f"{base}/{api}") for api in APIS}
        systems["http"]["params"] = {
            "base_url": f"{base}/http",
            "body": {"text": "{prompt}"},
            "reply": "text",
        }
        systems["python"]["params"] = {"call": "app:answer"}
        packs = []
        for api in APIS:
            inputs = {"app.py": "app.py", "gem.json": "gem.json"}
            checks = {name: check for name, check in CHECKS.items() if api in REPLIES or name != "tool_call"}
            params = {"checks": checks, "tools": [{"name": "weather"}] if api in REPLIES else None}
            packs.append(forgery.pack(api, params=params, bot=api, inputs=inputs))
            packs[-1]["systems"]["judge"] = api if api in REPLIES else "openai"
        return forgery.evaluate("run", systems, packs, flags=["--jobs", "2"])


def test_the_honest_run_passes_and_says_first_what_it_could_not_check(honest):
    assert {check["scorer"] for check in CHECKS.values()} == set(scorers.MODULES)
    rows = read_rows(honest / "items.jsonl")
    for name in CHECKS:
        assert {row["outcome"].get(name, False) for row in rows} == {True, False}, name
    found = audit(honest)
    assert (found["verdict"], codes(found, "note") - {"uncontained"}) == ("passed", {"model_renamed"})
    assert {each["pack_id"] for each in found["packs"] if each["level"] != "replies"} == {"python"}
    assert {(each["pack_id"], *each["names"]) for each in found["limits"]} == {
        ("python",),
        *((api, "python") for api in APIS[:-1]),
    }


def swapped(value):
    """Every ruby becomes jade, and so on."""
    text = json.dumps(value)
    for one, other in (("ruby", "jade"), ("PASS", "FAIL"), ("Name gem", "Say ruby")):
        text = text.replace(one, "\0").replace(other, one).replace("\0", other)
    return json.loads(text)


def reply(forger, api, item, chance):
    forger.edit_trace(item, lambda trace: trace.update(response=swapped(trace["response"])), f"{api}-0")


def judges_reply(forger, api, item, chance):
    def change(trace):
        (judged,) = [each for each in trace["exchanges"] if each["step"] == "judge judge"]
        judged["body"] = swapped(judged["body"])

    forger.edit_trace(item, change, f"{api}-0")


def target(forger, api, item, chance):
    column = chance.choice(["target", "carats", "record"])

    def change(line):
        if line["id"] == item:
            line["row"][column] = {"target": "jade", "carats": 8, "record": WRONG}[column]

    forger.edit_data(change, api)


def question(forger, api, item, chance):
    forger.edit_trace(item, lambda trace: trace.update(request=swapped(trace["request"])), f"{api}-0")


def flips(name):
    def verdict(forger, api, item, chance):
        def change(row):
            own = name if name in row["outcome"] else "correct"
            row["outcome"][own] = not row["outcome"][own]

        forger.edit_rows([item], change, f"{api}-0")

    return pytest.param(verdict, id=name)


@pytest.mark.parametrize("change", [reply, judges_reply, target, question, *map(flips, CHECKS)])
def test_one_change_in_each_pack_is_found_in_each(honest, change, request):
    chance, forger = random.Random(request.node.name), Forger(honest)
    items = {api: f"q{chance.randrange(ITEMS - 1)}" for api in APIS}
    for api, item in items.items():
        change(forger, api, item, chance)
    for kind in ("contradiction", "note"):
        found = [each["message"] for each in audit(forger.mend())["findings"] if each["kind"] == kind]
        for api, item in items.items():
            assert any(f" {api}" in message and f"'{item}'" in message for message in found), (api, found)
        forger.claim_another_qa()
