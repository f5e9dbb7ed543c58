"""A qa pack's data set: read as it comes, checked whole before a run, and pinned."""

import gzip
import hashlib
import json
from pathlib import Path

import pytest

from support import kept
from support.commands import read_json, read_rows, ts, ts_json, write, write_rows
from ts_core.problems import Refusal
from ts_format.reader import open_run
from ts_plan import data_sets, plan_checks
from ts_qa.dataset import DataSet
from ts_qa.inputs import Folder
from ts_qa.settings import read_settings

BOT = {"type": "llm_api", "params": {"base_url": "http://127.0.0.1:9/v1", "model": "m"}}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
ROWS = [
    {"text": "Où,\nlà", "target": "où, là", "region": "nord", "page": 1},
    {"text": "b", "target": "c", "region": "", "page": 1},
]
CSV = 'text,target,region,page\n"Où,\nlà","où, là",nord,1\nb,c,,1\n'
GOOD = '{"id": 1, "text": "a", "target": "a"}\n'


def plan(data, params=None, system=None, **pack):
    """`data` is rows, or a file's text or bytes."""
    if isinstance(data, list):
        write_rows("data", data)
    else:
        Path("data").write_bytes(data.encode() if isinstance(data, str) else data)
    entry = {"id": "qa", "systems": {"system_under_test": "bot"}, **pack}
    entry |= {
        "inputs": {"data": "data"} | pack.get("inputs", {}),
        "params": {"prompt": "{text}"} | (params or {}),
    }
    whole = {"plan_name": "p", "access_tier": "t", "systems": {"bot": BOT | (system or {})}, "packs": [entry]}
    return write("plan.yaml", json.dumps(whole, indent=1))


def pinned(*given, **pack):
    checked = plan_checks.check(plan(*given, **pack), None, keep_rows=True).packs[0]
    return [json.loads(line) for line in checked.data.lines()]


def faults(*given, **pack):
    with pytest.raises(Refusal) as refused:
        plan_checks.check(plan(*given, **pack), None)
    return str(refused.value)


def prompts(*given, **pack):
    checked = plan_checks.check(plan(*given, **pack), None, keep_rows=True).packs[0]
    return [checked.data.evaluation.prompts.prompt(item) for item in checked.data.items()]


def test_default_ids_are_those_of_the_first_release():
    odd = {
        " Text": "é\u2028",
        "target": 1.0,
        "more": {"b": [1, None], "a": "é"},
        "gap": "",
        "no": None,
        "n": 0,
    }
    released = ["3a0d6c6a6d5a870d", "ef49281fe29846a2", "8eb30c96f9885210", "ef49281fe29846a2-2"]
    assert [line["id"] for line in pinned([*ROWS, odd, ROWS[1]])] == released


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        'sep=;\nQuestions, March\n\nPage;Text;TARGET;Region;\n1;b;c;;\n;;;;\n1;"Où,\nlà";où, là;nord;\n',
        'text\ttarget\tregion\tpage\n"Où,\nlà"\toù, là\tnord\t1\ntext\ttarget\tregion\tpage\nb\tc\t\t1',
        '\ufeff{"page":"1","Text":"b","target":"c"}\r\n\r\n' + json.dumps(ROWS[0]),
        json.dumps({"about": "x", "examples": ROWS}, indent=2),
        gzip.compress(CSV.encode()),
    ],
    ids=range(7),
)
def test_every_form_of_a_data_set_gives_the_same_items(data):
    def items(given):
        lines = pinned(given, {"strata_columns": ["region"], "cluster_column": "page"})
        return {
            line["id"]: (line["cluster"], line["row"]["text"], line["row"]["region"] or "") for line in lines
        }

    assert sorted(items(ROWS).values()) == [("1", "Où,\nlà", "nord"), ("1", "b", "")]
    assert items(data) == items(ROWS)


@pytest.mark.parametrize(
    ("columns", "strata"), [([], ["region", "page"]), (["region", "page"], []), (["page"], ["region"])]
)
def test_a_stratum_is_named_once_in_either_place(columns, strata):
    frozen = ts("ts-freeze", plan(CSV, {"strata_columns": columns}, strata=strata), "-o", "run")
    assert "  packs/qa/: built in, " in frozen.stdout
    (pack,) = read_json("run/plan.lock.json")["packs"]
    assert sorted(pack["strata"]) == sorted(pack["params"]["strata_columns"]) == ["page", "region"]
    assert {line["row"]["region"] or "" for line in read_rows("run/inputs/qa/pinned-data.jsonl")} == {
        "nord",
        "",
    }


def test_a_stratum_that_is_no_column_is_refused():
    assert "has no column 'regoin'" in faults(CSV, strata=["regoin"])


def test_a_table_with_no_header_is_given_one():
    lines = pinned(CSV.partition("\n")[2], {"columns": ["text", "target", "region", "page"]})
    assert lines == pinned(CSV)


def test_only_the_columns_that_the_plan_uses_reach_the_run():
    row = {
        "text": "a",
        "target": "b",
        "email": "ann@example.org",
        "meta": {"topic": "t", "phone": "555-0100"},
    }
    source = write_rows("set/test.jsonl", [row]).read_bytes()
    write("set/notes.txt", "kept")
    params = {"data": "data/test.jsonl", "strata_columns": ["meta.topic"]}
    ts("ts-freeze", plan([], params, inputs={"data": "set", "photos": "set"}), "-o", "run")
    everything = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert b"ann@example.org" not in everything
    assert b"555-0100" not in everything
    assert Path("run/inputs/qa/data/notes.txt").exists()
    [line] = read_rows("run/inputs/qa/pinned-data.jsonl")
    assert line["row"] == {"text": "a", "target": "b", "meta.topic": "t"}
    pin = {"kind": "file", "sha256": hashlib.sha256(source).hexdigest(), "size": len(source)}
    assert read_json("run/plan.lock.json")["packs"][0]["data"] == {
        "name": "data/test.jsonl",
        "source": pin,
        "rows": 1,
    }


def test_items_that_make_the_same_request_are_one_cluster():
    rows = [{"id": f"{copy}-{n:02}", "text": f"q{n}", "target": "a"} for copy in range(30) for n in range(20)]
    lines = pinned([*rows, {"id": "alone", "text": "q", "target": "a"}], {"id_column": "id"})
    assert [line.get("cluster") for line in lines] == [*(f"0-{n:02}" for n in range(20))] * 30 + [None]


def test_a_shared_request_joins_the_clusters_that_the_data_gives():
    cells = [("a", "p2"), ("b", "p2"), ("b", "p1"), ("c", "p1"), ("c", ""), ("d", "6"), ("e", ""), ("e", "")]
    rows = [{"id": n, "text": text, "page": page, "target": "t"} for n, (text, page) in enumerate(cells)]
    lines = pinned(rows, {"id_column": "id", "cluster_column": "page"})
    assert [line["cluster"] for line in lines] == [*["p1"] * 5, "6", "item 6", "item 6"]


def test_copies_of_an_image_make_the_same_request():
    Path("photos").mkdir()
    for name, content in {"a": PNG, "b": PNG, "c": PNG + b"!"}.items():
        Path("photos", name).write_bytes(content)
    rows = [{"photo": name, "target": "cat"} for name in "abc"]
    params = {"prompt": "What is this?", "images": ["photos/{photo}"], "id_column": "photo"}
    assert [line.get("cluster") for line in pinned(rows, params, inputs={"photos": "photos"})] == [
        "a",
        "a",
        None,
    ]


def test_a_trial_is_a_sample_whatever_the_order_and_the_shards():
    def share(ids, **params):
        write_rows("input/pinned-data.jsonl", [{"id": str(n), "row": {}} for n in ids])
        settings = read_settings({"prompt": "p", **params})
        return [item.id for item in DataSet(settings, Folder(Path("input"))).share()]

    trial = share(range(100), max_items=10)
    assert len(trial) == 10
    assert max(map(int, trial)) > 50
    shards = [share(range(99, -1, -1), max_items=10, shard=n, shards=3) for n in range(3)]
    assert sorted(item for shard in shards for item in shard) == sorted(trial)
    assert share(range(7), shard=1, shards=3) == ["1", "4"]


PEOPLE = [{"email": f"{name}@example.org", "firm": "acme", "text": name, "target": "t"} for name in "abc"]
BY_EMAIL = {"id_column": "email", "cluster_column": "firm"}


def test_a_private_pack_publishes_ids_that_pair_and_cannot_be_guessed():
    def labels(rows, params=BY_EMAIL, **pack):
        lines = pinned(rows, params, private=True, **pack)
        return {line["row"]["text"]: (line["id"], line.get("cluster")) for line in lines}

    hidden = labels(PEOPLE)
    assert len({label for pair in hidden.values() for label in pair}) == 4
    assert "example" not in str(hidden)
    assert "acme" not in str(hidden)
    as_csv = "target,text,firm,email\n" + "".join(f"t,{n},acme,{n}@example.org\n" for n in "cba")
    assert labels(as_csv) == hidden
    # Knowing all of one row is not enough to work out its id.
    others_changed = [PEOPLE[0], PEOPLE[1] | {"target": "u"}, PEOPLE[2]]
    assert set(labels(others_changed)["a"]).isdisjoint(hidden["a"])
    assert labels(others_changed, {})["a"] != labels(PEOPLE, {})["a"]
    assert labels(PEOPLE, publish_ids=True)["a"] == ("a@example.org", "acme")


def test_a_private_packs_rows_are_pinned_again_from_the_source():
    lines = pinned(PEOPLE, BY_EMAIL, private=True)
    ts("ts-freeze", "plan.yaml", "-o", "run")
    assert not Path("run/inputs").exists()
    lock = open_run("run").lock
    data_sets.pin_again(lock, lock.packs[0], {"data": Path("data")}, Path("again"))
    assert read_rows("again") == lines
    with pytest.raises(Refusal, match="no longer reads as it did"):
        data_sets.pin_again(lock, lock.packs[0], {"data": write_rows("other", PEOPLE[1:])}, Path("again"))


@pytest.mark.parametrize(
    ("cells", "source"),
    [
        ({"o": ["x", 2]}, "o"),
        ({"o": '["x", 2]'}, "o"),
        ({"o": "['x', '2']"}, "o"),
        ({"o": {"B": 2, "A": "x"}}, "o"),
        ({"o": {"text": ["x", "2"]}}, "o.text"),
        ({"a": "x", "b": 2, "c": ""}, ["a", "b", "c"]),
    ],
)
def test_a_rows_options_are_listed_by_letter(cells, source):
    params = {"prompt": "{options}", "scorer": "choice", "choices_column": source}
    [prompt] = prompts([cells | {"target": "B"}], params)
    assert prompt.messages[0].text == "A. x\nB. 2"


def test_turns_images_tools_and_follow_ups_come_from_parameters_and_columns():
    Path("p.png").write_bytes(PNG)
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": '{"at": 1}'}}
    parts = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": "p.png"}}]
    history = [
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": {"seen": True}},
    ]
    row = {"text": "q", "target": [], "h": json.dumps(history), "own": [{"name": "b"}], "more": "Really?"}
    params = {
        "system_prompt": 'Reply as {"a": 1} or {{target}}',
        "turns_column": "h",
        "images": ["{photos}"],
        "tools": [{"type": "function", "function": {"name": "look"}}],
        "tools_column": "own",
        "follow_ups": ["Sure about {text}?"],
        "follow_ups_column": "more",
        "data": "data",
        "scorer": "tool_call",
    }
    rows = [row | {"photos": ["p.png", "./p.png"]}, {"text": "q", "target": [], "h": ""}]
    full, bare = prompts(rows, params, inputs={"p.png": "p.png"})
    assert [(message.role, message.text, len(message.images)) for message in full.messages] == [
        ("system", 'Reply as {"a": 1} or {target}', 0),
        ("user", "See", 1),
        ("assistant", "", 0),
        ("tool", '{"seen": true}', 0),
        ("user", "q", 2),
    ]
    assert full.messages[2].tool_calls[0].arguments == {"at": 1}
    assert ([tool["name"] for tool in full.tools], full.follow_ups) == (
        ["look", "b"],
        ["Sure about q?", "Really?"],
    )
    assert (len(bare.messages), bare.messages[-1].images, len(bare.tools)) == (2, (), 1)


def with_cell(value):
    return [{"text": "a", "target": "a", "x": value}]


URL_PART = [{"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}]
WORKED = [{"text": "q", "target": "She has 3 + 4 = <<3+4=7>>7 eggs.\nSo 7 in all.\n#### 7"}]


@pytest.mark.parametrize(
    ("data", "params", "message"),
    [
        ("\n", {}, "data: is empty"),
        ("id,text,target\n", {}, "data: has no rows"),
        (GOOD + '{"id": 2,\n', {}, "data:2: is not a JSON object on one line"),
        (GOOD + GOOD, {"id_column": "id"}, "data:2: the id '1' is also at data:1"),
        (GOOD + '{"text": "b", "target": NaN}', {}, "data:2: no value for 'target'"),
        (
            GOOD + '{"target": "b"}',
            {},
            "data:2: no value for 'text', which prompt names; the row has: target",
        ),
        (GOOD + '{"text": "\\ud83d", "target": "b"}', {}, "data:2: holds half of a pair"),
        (GOOD, {"strata_columns": ["regoin"]}, "data has no column 'regoin'"),
        ("text,target,r\na,a,\n", {"strata_columns": ["r"]}, "no row of data has a value for 'r'"),
        ("Title\nid;text;answer\n1;a;a", {}, "no column 'target'; the columns are: id, text, answer"),
        ("text,target,Target\na,a,b", {"target_column": "TARGET"}, "2 columns called 'TARGET'"),
        ("id,text,target\n1,a,2\nTotal,,2\n", {}, "data:3: there is nothing to ask: 'text' is empty"),
        (
            "text,target,r\na,a,New York\nb,b,NewYork\n",
            {"strata_columns": ["r"]},
            "data:3: r: 'NewYork' here",
        ),
        ("text,target\n" + "a,\n" * 50, {}, "(and 45 more row(s) like it)"),
        (GOOD, {"data": "other"}, "no input named 'other'"),
        (GOOD, {"prompt": "Hello"}, "the prompt names no column"),
        (GOOD, {"prompt": "{{text}}"}, "without the column 'text'; write {text}"),
        (GOOD, {"prompt": "{id} {{ text }}"}, "{{ text }} would be sent as text"),
        (GOOD, {"prompt": "{id}", "system_prompt": "{{ doc.Text | trim }}"}, "write {Text}"),
        (GOOD, {"prompt": "{id} { text }"}, "write {text}"),
        (with_cell(["p"]), {"prompt": "{text} {x[0]}"}, "write {x.0}"),
        (WORKED, {"scorer": "regex", "pattern": "#### (.*)"}, "target_pattern"),
        (
            [{"text": "q", "x": ["p", "q"], "target": 0}],
            {"scorer": "choice", "choices_column": "x"},
            "target_index_from",
        ),
        (with_cell("['p' 'q']"), {"choices_column": "x"}, "'x' must hold a list of texts"),
        ("q,a,b,target\n,x,y,A", {"prompt": "{q}{options}", "choices_column": ["a", "b"]}, "nothing to ask"),
        (with_cell(["p", "", "q"]), {"choices_column": "x"}, "option B is empty"),
        (GOOD, {"turns": [{"user": "hi"}]}, "turns must be a list of {role, content}"),
        (
            with_cell([{"role": "user", "content": URL_PART}]),
            {"turns_column": "x"},
            "an image is given as a URL",
        ),
        (with_cell(URL_PART), {"prompt": "{x}"}, "which would be sent as text; use `images`"),
        (
            with_cell([{"role": "user", "content": [{"type": "input_audio"}]}]),
            {"turns_column": "x"},
            "a part of type",
        ),
        (with_cell([{"role": "tool", "content": "1"}]), {"turns_column": "x"}, "tool_call_id"),
        (with_cell("../plan.yaml"), {"images": ["{x}"]}, "is not among the inputs"),
        (with_cell("data"), {"images": ["{x}"]}, "is not a PNG, JPEG, GIF or WebP file"),
        (GOOD, {"tools": [{"name": "a", "input_schema": {}}]}, "has the key 'input_schema'"),
        (
            with_cell([{"name": "a"}]),
            {"tools": [{"name": "a"}], "tools_column": "x", "scorer": "tool_call"},
            "two tools named 'a'",
        ),
        (with_cell([1]), {"follow_ups_column": "x"}, "each follow-up must be a text"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mistake_is_named_before_anything_is_asked(data, params, message):
    assert message in faults(data, params)


@pytest.mark.parametrize(
    "data", ["question,target\na,b\nc,\n", '{"question":"a","target":"b"}\n\n{"question":"c","target":""}']
)
def test_every_mistake_is_listed_at_once(data):
    params = {"prompt": "{questoin}", "scorer": "regex", "concurrency": 0}
    system = {"params": BOT["params"] | {"rpm": 60, "max_cost": 5, "headers": {"Accept": "*/*"}}}
    found = ts_json("ts-validate", plan(data, params, system), status=1)["problems"]
    causes = [
        "`requests_per_minute`",
        "`ts-run --budget usd=20`",
        "write `headers` beside",
        "pattern",
        "has no column 'questoin'; did you mean 'question'?",
        "concurrency must be at least 1",
        "is empty",
    ]
    assert len(found) == len(causes)
    assert [cause for cause in causes if not any(cause in problem["message"] for problem in found)] == []
    assert (found[-1]["path"], found[-1]["line"]) == ("data", 3)


def test_a_card_can_name_each_check():
    checks = {"right": {"scorer": "exact"}, "leaked": {"scorer": "matches", "pattern": "sk-"}}
    card = Path("card.yaml").read_text()
    path = plan(GOOD, {"checks": checks}, {"price": {"input": 1, "output": 2}})
    for name in ("leaked", "usd"):
        plan_checks.check(path, None, card=write("card.yaml", card.replace("correct", name)))
    with pytest.raises(Refusal, match="correct"):
        plan_checks.check(path, None, card=write("card.yaml", card))


def test_a_copy_of_the_first_qa_is_an_ordinary_pack():
    frozen = ts_json("ts-freeze", plan(CSV), "-m", kept.QA / "packs", "-o", "run")
    assert "inputs/qa/data" in frozen["pinned"]
    assert Path("run/inputs/qa/data").read_bytes() == CSV.encode()
