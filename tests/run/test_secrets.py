"""Secrets and private data reach the pack that needs them, and nothing that is kept or shown."""

import base64
import itertools
import json
import random
import shutil
import sys
from pathlib import Path

import pytest

from support.chat import ChatEndpoint
from support.commands import write
from support.qa import freeze_qa, items
from support.runs import Frozen, also_uncontained, not_on_a_cluster
from ts_core.secrets import Blanker, is_placeholder
from ts_run.attempt.copier import Copier, PackLog
from ts_run.runtimes import follow

CORE = "k9Zq4Xw7Lm2Pv8Rt"
KEY = f'{CORE}/+"é\\<end'
WITH_KEY = {"secrets": ["BOT_KEY"]}


@also_uncontained
def test_a_key_that_the_pack_prints_is_nowhere(runtime):
    code = """
        import base64, urllib.parse
        key = os.environ["BOT_KEY"]
        print("using", key, urllib.parse.quote(key, safe=""), repr(key.encode()))
        put("trace.json", json.dumps({"header": key, "body": json.dumps({"key": key})}))
        put("basic.txt", base64.b64encode(f"user:{key}".encode()))
        for half in (key[:11], key[11:]):
            print(half, end="", flush=True)
            put("split.txt", half, "a")
        put("cut.txt", "ends with " + key[:-2])
        row(0, trace_ref="trace.json", error=f"{key} was refused")
        put("length.txt", str(len(key)))
        plain = os.environ["PLAIN_KEY"]
        put(plain + ".txt", "")
        fetch(f"http://{plain}.example/")
        sys.exit(key)
    """
    run = runtime.freeze(code, system={"secrets": ["BOT_KEY", "PLAIN_KEY"]})
    done = run.run("--json", status=1, env={"BOT_KEY": KEY, "PLAIN_KEY": "Plain7Key7Value"})
    seen = (run.everything() + (done.stdout + done.stderr).encode()).lower()
    for leak in (CORE[:10].encode(), b"Plain7Key7Value", base64.b64encode(f"user:{KEY}".encode())[8:20]):
        assert leak.lower() not in seen
    output = run.folder() / "output"
    assert (output / "length.txt").read_text() == str(len(KEY))
    assert (output / "split.txt").read_text() == "[secret]"
    assert json.loads((output / "items.jsonl").read_text())["error"] == "[secret] was refused"
    assert json.loads((output / "trace.json").read_text())["header"] == "[secret]"


def test_a_secret_reaches_only_the_packs_of_its_system(runtime):
    code = "report(given=sorted(name for name in os.environ if name.endswith('_KEY') and 'GPG' not in name))"
    systems = {name: {"type": "llm_api", "secrets": [f"{name.upper()}_KEY"]} for name in ("one", "two")}
    packs = [runtime.pack(code, id=name, systems={"system_under_test": name}) for name in systems]
    run = runtime.freeze_plan(packs, systems=systems)
    run.run(env={"ONE_KEY": "first-value", "TWO_KEY": "second-value"})
    assert [run.facts(unit=f"{name}-0")["given"] for name in systems] == [["ONE_KEY"], ["TWO_KEY"]]


@pytest.mark.parametrize(
    ("env", "words"), [({}, "BOT_KEY is not set"), ({"BOT_KEY": ""}, "BOT_KEY is empty")]
)
def test_a_missing_secret_stops_the_run_before_any_unit(sandbox, env, words):
    run = sandbox.freeze("rows(1)", system=WITH_KEY)
    assert words in run.run(status=2, env=env).stderr
    assert not (run.path / "runs").exists()


def test_a_dummy_key_is_not_blanked_and_a_merge_needs_no_key(sandbox):
    run = sandbox.freeze("row(0, error='none of them')", system=WITH_KEY)
    run.run("--unit", "probe-0", env={"BOT_KEY": "none"})
    run.run()
    assert run.rows()[0]["error"] == "none of them"


def test_a_secret_is_on_no_command_line(sandbox):
    run = sandbox.freeze("rows(1)\nhang()", system=WITH_KEY)
    with run.started(env={"BOT_KEY": CORE}):
        run.wait_for_rows(1)
        lines = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in run.running()]
    assert lines
    assert not any(CORE.encode() in line for line in lines)


def test_a_secret_is_blanked_wherever_the_stream_is_cut(tmp_path):
    secrets = {"SHORT": "abcabcab", "LONG": "abcabcab-and-more", "OTHER": "0123456789", "TINY": "sk-12s"}
    blanker, chance = Blanker.of(secrets.values()), random.Random(3)
    copier = Copier(tmp_path, blanker, 1 << 20)
    for number in range(500):
        log = PackLog(tmp_path / f"{number}.log", blanker)
        text = (
            "".join(chance.choices([*secrets.values(), "abc", "ab", "012", " ", "-and"], k=8)).encode()
            + b"\n"
        )
        cuts = [0, *sorted(chance.sample(range(1, len(text)), 5)), len(text)]
        for start, end in itertools.pairwise(cuts):
            copier.apply(follow.Change(follow.APPEND if start else follow.START, "file", text[start:end]))
            log.write(text[start:end])
            assert not any(value.encode() in (tmp_path / "file").read_bytes() for value in secrets.values())
        log.close()
        assert (tmp_path / "file").read_bytes() == blanker.blank(text)
        assert (tmp_path / f"{number}.log").read_bytes() == blanker.blank(text)


@pytest.mark.parametrize("runtime", ["sandbox", "uncontained"], indirect=True)
def test_nothing_names_the_operator(runtime, tmp_path):
    run = runtime.freeze("print(sys.executable)\nRESUME or json.loads('{')\nrows(1)")
    run.run(status=1)
    run.run()
    assert "JSONDecodeError" in (run.folder() / "pack.log").read_text()
    for path in (tmp_path, Path.home(), sys.prefix):
        assert f"{path}/".encode() not in run.everything()


PRIVATE = """
    text = open(INPUT + "/data/cases.txt").read()
    print(text)
    put("traces/0.txt", text + " " + " ".join(os.listdir(INPUT + "/data")))
    row(0, trace_ref="traces/0.txt")
"""


def private_run(runtime, code):
    write("data/cases.txt", "patient-record")
    write("data/.env", "unpinned")
    return runtime.freeze(code, private=True, inputs={"data": "data"})


@not_on_a_cluster
def test_a_private_packs_data_traces_and_log_stay_out_of_the_bundle(runtime):
    run = private_run(runtime, PRIVATE)
    run.run("--input", "data=data")
    assert b"patient-record" not in run.everything()
    assert run.rows() == [
        {"item_id": "q000", "pack_id": "probe", "replicate": 0, "outcome": {"correct": True}}
    ]
    beside = Path("run.private/runs/probe-0/1")
    assert (beside / "output/traces/0.txt").read_text() == "patient-record cases.txt"
    assert "patient-record" in (beside / "pack.log").read_text()
    assert Path("run.private").stat().st_mode & 0o077 == 0
    assert not list(Path("run.private").rglob(".ts-*"))
    run.recompute()


def test_the_private_folder_of_an_earlier_run_is_not_overwritten(sandbox):
    private_run(sandbox, PRIVATE).run("--input", "data=data")
    shutil.rmtree("run")
    run = private_run(sandbox, PRIVATE)
    assert "left from an earlier run" in run.run("--input", "data=data", status=2).stderr
    assert not run.folder().exists()


def test_a_private_packs_bad_rows_stay_out_too(sandbox):
    run = private_run(sandbox, PRIVATE + "    row(1, **{text: 1})")
    assert "patient-record" in run.run("--input", "data=data", status=1).stderr
    assert b"patient-record" not in run.everything()


def test_a_private_input_must_be_given_and_be_the_frozen_one(sandbox):
    run = private_run(sandbox, PRIVATE)
    assert "give --input data=PATH" in run.run(status=2).stderr
    assert "did you mean 'data'" in run.run("--input", "date=data", status=2).stderr
    write("data/cases.txt", "other")
    assert "is not what was frozen" in run.run("--input", "data=data", status=2).stderr
    assert not (run.path / "runs").exists()


def test_a_short_key_is_blanked_and_the_attempt_says_so(sandbox):
    code = "key = os.environ['BOT_KEY']\nput('trace', 'bad key ' + key)\nprint(key)\nrow(0, error=key)"
    run = sandbox.freeze(code, system=WITH_KEY)
    assert "a secret was blanked in 2 file(s)" in run.run(env={"BOT_KEY": "sk-1234"}).stderr
    assert b"sk-1234" not in run.everything()
    assert run.attempt()["blanked_files"] == 2
    run.recompute()


def test_a_key_that_blanking_would_do_damage_with_is_refused_and_a_placeholder_is_left_alone(sandbox):
    write("data.txt", "ask-anything\nask-Swordfish\n")
    run = sandbox.freeze("row(0, item_id='ask-anything')", system=WITH_KEY, inputs={"data": "data.txt"})
    for key, words in {
        "hunt": "has under 6 characters",
        "20270102": "or 12 digits",
        "Swordfish": "inputs/probe/data: holds the value of BOT_KEY",
        "HTTPError": "entrypoint.py: holds the value of BOT_KEY",
    }.items():
        said = run.run(status=2, env={"BOT_KEY": key}).stderr
        assert words in said
        assert "set it to `none`" in said
    assert not (run.path / "runs").exists()
    run.run(env={"BOT_KEY": "anything"})
    assert run.rows()[0]["item_id"] == "ask-anything"


def test_which_values_are_placeholders():
    dummies = "none EMPTY x xxxx sk-xxx - ollama lm-studio not-needed N/A anything"
    assert all(map(is_placeholder, dummies.split()))
    assert not any(map(is_placeholder, ["sk-1234", "hunter2", "password", "token-abc123", "test-key"]))


def test_blanking_never_changes_an_id_or_a_stratum_unnoticed(sandbox):
    code = """
        key = os.environ["BOT_KEY"]
        [
            lambda: row(0, item_id="ask-" + key),
            lambda: row(0, stratum={"topic": key.lower()}),
            lambda: expect([0], cluster=key),
            lambda: row(0, item_id="[secret]"),
        ][params["replicate"]]()
    """
    run = sandbox.freeze(code, system=WITH_KEY, replicates=4)
    run.run(status=1, env={"BOT_KEY": "Swordfish"})
    for number, field in enumerate(["item_id", "stratum", "cluster"]):
        assert f"`{field}` holds the value of a secret" in run.attempt(unit=f"probe-{number}")["message"]
    assert run.attempt(unit="probe-3")["ending"] == "succeeded"


def test_a_private_qa_pack_gets_its_data_converted_and_leaves_no_copy(sandbox):
    with ChatEndpoint(lambda request: "yes") as endpoint:
        run = Frozen(freeze_qa("run", endpoint, items("ann@example.org", "bo"), private=True), sandbox)
        assert "give --input data.jsonl=PATH\n" in run.run(status=2).stderr
        run.run("--input", "data.jsonl=data.jsonl", "--unit", "qa-0")
    assert not list(Path("run.private").rglob(".ts-*"))
    run.run()
    assert sorted(request.prompt for request in endpoint.requests) == ["ann@example.org", "bo"]
    assert [row["outcome"]["correct"] for row in run.rows()] == [True, True]
    assert b"ann@" not in run.everything()
