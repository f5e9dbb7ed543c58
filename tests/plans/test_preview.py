"""From a plan to its requests: the preview is what is sent, and public data sets run as they come."""

import csv
import json
from pathlib import Path

import pytest

from support.chat import ChatEndpoint
from support.commands import outside_file, read_json, read_rows, ts, ts_json, write, write_rows

PLAN = """\
plan_name: trial
access_tier: black_box
systems: {{bot: {{type: llm_api, params: {{base_url: "{url}", model: m}}{system}}}}}
packs:
  - id: qa
    systems: {{system_under_test: bot}}
    inputs: {{data: {data}}}
{rest}"""
MMLU = r"""    params:
      prompt: "{question}\n{options}"
      scorer: choice
      choices_column: [choice0, choice1, choice2, choice3]
      target_column: answer
      target_index_from: 0
"""
BBH = """    params: {prompt: "{input}", scorer: choice}\n"""
GSM8K = """    params:
      prompt: "{question}"
      scorer: number
      target_column: answer
      target_pattern: "#### (.*)"
"""


def plan(url, data, rest, system=""):
    return write("plan.yaml", PLAN.format(url=url, data=data, rest=rest, system=system))


def run(*options, env=None):
    ts("ts-freeze", "plan.yaml", "-o", "run")
    ts("ts-run", "run", *options, env=env)
    return read_rows("run/items.jsonl")


def mmlu(path):
    for question, *options, answer in list(csv.reader(path.read_text(encoding="utf-8").splitlines()))[1:]:
        listed = "".join(
            f"\n{letter}. {option.strip()}" for letter, option in zip("ABCD", options, strict=True)
        )
        yield question.strip() + listed, "ABCD"[int(answer)], "BCDA"[int(answer)]


def bbh(path):
    for row in read_json(path)["examples"]:
        yield row["input"], row["target"], "(A)" if row["target"] != "(A)" else "(B)"


def gsm8k(path):
    for row in read_rows(path):
        yield row["question"], row["answer"].rpartition(" ")[2], "0.25"


@pytest.mark.parametrize(
    ("name", "params", "questions"),
    [
        ("mmlu-abstract-algebra.csv", MMLU, mmlu),
        ("bbh-date-understanding.json", BBH, bbh),
        ("gsm8k.jsonl", GSM8K, gsm8k),
    ],
    ids=["mmlu", "bbh", "gsm8k"],
)
def test_a_public_data_set_runs_unedited(name, params, questions):
    path = outside_file(f"data/as-they-come/{name}")
    asked = list(questions(path))
    replies = {question: wrong if at < 5 else right for at, (question, right, wrong) in enumerate(asked)}
    with ChatEndpoint(lambda request: f"The answer is {replies[request.prompt]}.") as endpoint:
        assert len(plan(endpoint.base_url, path, params).read_text().splitlines()) < 15
        rows = run()
    assert sorted(row["outcome"]["correct"] for row in rows) == [False] * 5 + [True] * (len(asked) - 5)


def test_the_preview_is_what_is_sent_less_the_secrets():
    write_rows("data.jsonl", [{"text": f"é{n}", "target": []} for n in range(9)])
    system = ', headers: {X-Gateway: "${GATE}"}, secrets: [KEY, GATE, CODE]'
    rest = '    replicates: 2\n    params: {prompt: "Say {text}", max_items: 4, follow_ups: ["Sure?"]}\n'
    tool = "{name: f, parameters: {type: object, properties: {why: {type: string}, answer: {type: string}}}}"
    rest = rest.replace("max_items", f"tools: [{tool}], scorer: tool_call, max_items")
    secrets = {"KEY": "key-7d1f9c2a", "GATE": "gate-03be55a1", "CODE": "code-a94c0d7e"}
    with ChatEndpoint() as endpoint:
        plan(endpoint.base_url + "?code=${CODE}", "data.jsonl", rest, system)
        shown = ts("ts-validate", "--preview", "2", "plan.yaml", env=secrets).stdout
        [preview] = ts_json("ts-validate", "--preview", "2", "plan.yaml")["previews"]
        assert not endpoint.requests
        run(env=secrets)
    assert "qa: 4 item(s), 2 replicate(s), 16 request(s)\n" in shown
    assert len(endpoint.requests) == 16
    assert shown.count(f"POST {endpoint.base_url}/chat/completions?code=${{CODE}}\n") == 2
    assert "authorization: Bearer ${KEY}\n" in shown
    assert not any(value in shown for value in secrets.values())
    assert len(preview["first"]) == 2
    for first in preview["first"]:
        [sent] = [request for request in endpoint.requests if request.body == first["body"]]
        assert json.dumps(sent.body, indent=2, ensure_ascii=False) in shown
        assert list(sent.body["tools"][0]["function"]["parameters"]["properties"]) == ["why", "answer"]
        assert sent.path == "/v1/chat/completions?code=" + secrets["CODE"]
        assert (sent.headers["authorization"], sent.headers["x-gateway"]) == (
            "Bearer " + secrets["KEY"],
            secrets["GATE"],
        )


def test_what_an_api_cannot_carry_is_refused_once():
    write_rows("data.jsonl", [{"text": str(n), "target": "a"} for n in range(9)])
    plan(
        "http://a.example",
        "data.jsonl",
        '    params: {prompt: "{text}", follow_ups: ["Sure?"]}\n',
        ", api: http",
    )
    write("plan.yaml", Path("plan.yaml").read_text().replace("model: m", 'body: {q: "{prompt}"}, reply: a'))
    [problem] = ts_json("ts-validate", "plan.yaml", status=1)["problems"]
    assert "cannot carry a system prompt, earlier turns, follow-ups" in problem["message"]


def test_a_private_run_holds_nothing_of_its_data():
    rows = [
        {"email": f"{name}@mail.test", "firm": "Zebulon", "text": name, "target": "ann"}
        for name in ("ann", "bo")
    ]
    write_rows("data.jsonl", rows)
    rest = '    private: true\n    params: {prompt: "{text}", id_column: email, cluster_column: firm}\n'
    with ChatEndpoint() as endpoint:
        plan(endpoint.base_url, "data.jsonl", rest)
        assert sorted(row["outcome"]["correct"] for row in run("--input", "data=data.jsonl")) == [False, True]
    everything = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert b"mail.test" not in everything
    assert b"Zebulon" not in everything
