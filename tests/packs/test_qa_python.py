"""The user's own Python, as the system and as a check."""

from types import SimpleNamespace

from support.chat import ChatEndpoint
from support.commands import read_rows, ts, write
from support.qa import freeze_qa, items, many, run_qa
from support.runs import need_sandbox

APP = """
import os, re, sys, time

def misbehave(text):
    print("a library's chatter")
    if text == "raises":
        raise KeyError(os.environ.get("KEY", "k"))
    if text == "exits":
        sys.exit(3)
    if text == "crashes":
        os._exit(3)
    if text in ("sleeps", "holds the interpreter", "hangs once"):
        with open(os.environ["HANGS"], "r+") as hangs:
            if text in hangs.read() and text == "hangs once":
                return "yes"
            print(text, file=hangs)
        re.fullmatch("(a+)+", "a" * 99 + "b") if text == "holds the interpreter" else time.sleep(600)
    return {"wrong type": object(), "nothing": None}.get(text, text)

def answer(messages):
    return misbehave(messages[-1]["content"])

async def count(messages):
    return "/".join(message["role"] for message in messages)

def check(reply, row):
    return misbehave(reply) == row["target"] if reply != "nothing" else None
"""
TROUBLE = ["raises", "exits", "crashes", "wrong type", "nothing"]
# An hour passes between two steps of the event loop whenever a call says that it hangs.
CLOCK = """
import os, selectors, time
select, monotonic, hours = selectors.DefaultSelector.select, time.monotonic, 0

def look(selector, timeout=None):
    global hours
    events = select(selector, 0.02 if timeout is None else min(timeout, 0.02))
    with open(os.environ["HANGS"]) as hangs:
        hours = hangs.read().count("\\n")
    return events

selectors.DefaultSelector.select, time.monotonic = look, lambda: monotonic() + 3600 * hours
"""


def with_hangs_cut_short():
    """One item at a time, so that no other is under way when the clock jumps."""
    clock = write("clock/sitecustomize.py", CLOCK).parent.resolve()
    env = {"PYTHONPATH": str(clock), "HANGS": str(write("hangs", "").resolve())}
    return {"inputs": {"app.py": write("app.py", APP)}, "env": env, "concurrency": 1}


def function(call, **keys):
    return {"type": "llm_api", "api": "python", "params": {"call": call}, **keys}


def test_a_function_that_misbehaves_costs_only_its_own_value():
    inputs, env = {"app.py": write("app.py", APP)}, {"KEY": "a-real-key"}
    system = function("app:answer", secrets=["KEY"])
    ran = run_qa(system, items("no", *TROUBLE, "yes"), inputs=inputs, env=env)
    assert ran.outcomes() == {"no": False, "yes": True} | dict.fromkeys(TROUBLE)
    assert ran.rows["raises"]["error"] == "the function failed, it raised KeyError"
    assert ran.trace("raises")["error"].endswith("KeyError: '[secret]' at app.py:7")
    assert ran.outcomes("retried")["yes"] is False


def test_a_function_that_hangs_is_given_up_after_one_more_try():
    hanging = ["sleeps", "holds the interpreter"]
    data = items("no", *hanging, "hangs once", "yes")
    ran = run_qa(function("app:answer"), data, request_timeout_s=900, **with_hangs_cut_short())
    assert ran.outcomes() == {"no": False, "hangs once": True, "yes": True} | dict.fromkeys(hanging)
    errors = [ran.rows[name]["error"] for name in hanging]
    assert errors == ["the function failed, it did not return within 900 s"] * 2


def test_a_check_that_misbehaves_is_missing_for_that_check_alone():
    trouble = ["raises", "crashes", "sleeps", "nothing"]
    checks = {"correct": {}, "own": {"scorer": "python", "call": "app:check", "columns": ["target"]}}
    with ChatEndpoint() as endpoint:
        data = items("no", *trouble, "yes")
        ran = run_qa(endpoint, data, checks=checks, check_timeout_s=900, **with_hangs_cut_short())
    assert ran.outcomes("own") == {"no": False, "yes": True} | dict.fromkeys(trouble)
    assert ran.outcomes() == dict.fromkeys(["no", *trouble], False) | {"yes": True}


def test_an_async_function_in_a_package_gets_the_whole_conversation():
    write("chain/rag.py", APP)
    data = items("a", target="system/user/assistant/user")
    params = {"system_prompt": "Be brief.", "follow_ups": ["Sure?"], "inputs": {"chain": "chain"}}
    assert run_qa(function("chain.rag:count"), data, **params).outcomes() == {"a": True}


def test_code_that_cannot_be_imported_is_reported_before_any_request():
    inputs = {"mine.py": write("mine.py", "\nimport no_such_module\n")}
    with ChatEndpoint() as endpoint:
        ran = run_qa(endpoint, many(2), inputs=inputs, scorer="python", call="mine:check", status=1)
    assert (
        "cannot import mine:check: ModuleNotFoundError: No module named 'no_such_module' at mine.py:2"
        in ran.log
    )
    assert not endpoint.requests


def test_a_function_can_import_its_neighbours():
    write("app/main.py", "import helper, words\ndef answer(messages): return words.Y + helper.ES\n")
    inputs = {"app": write("app/words.py", "Y = 'y'\n").parent.name, "helper.py": "helper.py"}
    write("helper.py", "ES = 'es'\n")
    bot = {"api": "python", "params": {"call": "app.main:answer"}}
    run = freeze_qa("run", SimpleNamespace(base_url=""), items("a"), bot=bot, inputs=inputs)
    need_sandbox()
    ts("ts-run", run)
    assert [row["outcome"]["correct"] for row in read_rows(run / "items.jsonl")] == [True]
