"""Targets, several checks for one reply, and the scorers that do not read an answer from prose."""

import pytest

from support.chat import ChatEndpoint, completion, failure
from support.checks import ASKED, NO_ANSWER, checks, item, outcome, verdicts
from support.commands import ts, write, write_rows
from support.qa import items, run_qa
from ts_qa.records import Message, Reply, ToolCall
from ts_qa.values import Mistake

SOLUTION = "She sells 16 - 3 - 4 = <<16-3-4=9>>9 eggs.\nShe makes 9 * 2 = $18 a day.\n#### 18"
PLANETS = ["Mercury", "Venus", "Earth"]
LAST_NUMBER = {"scorer": "regex", "pattern": r"(\d+)"}
CHOICE = {"scorer": "choice"}


def assert_verdicts(cases, options=(), **params):
    given = map(outcome, verdicts(cases, options, **params))
    assert [(*case[:2], verdict) for case, verdict in zip(cases, given, strict=True)] == cases


@pytest.mark.parametrize(
    ("params", "rows", "remedy"),
    [
        *(
            ({"scorer": name}, [item(SOLUTION)], "target_pattern: '#### (.*)'")
            for name in ("exact", "includes", "number", "choice")
        ),
        (LAST_NUMBER, [item(SOLUTION)], "target_pattern"),
        (LAST_NUMBER, [item(r"Adding them gives $\boxed{7}$.")], "target_pattern"),
        (LAST_NUMBER, [item("She has 3 and buys 4. So the answer is 7.")], "target_pattern"),
        (
            LAST_NUMBER,
            [item("She has 3 apples at first, and then buys 4 more.\nThat makes 7 in all.")],
            "target_pattern",
        ),
        ({"target_pattern": "=> (.*)"}, [item(SOLUTION)], "target_pattern finds nothing"),
        (CHOICE, [item(n) for n in range(4)], "target_index_from"),
        (CHOICE | {"choices": ["A", "B"]}, [item(0)], "target_index_from"),
        (CHOICE, [item("1", PLANETS)], "target_index_from"),
        (CHOICE | {"target_index_from": 0}, [item(3, PLANETS)], "not an index from 0 to 2"),
        (CHOICE | {"target_index_from": 0}, [item(0)], "needs choices or choices_column"),
        (CHOICE, [item("D", PLANETS)], "not among the choices"),
        (CHOICE, [item("yes"), item("Yes")], "2 to 1,000"),
        ({}, [item({"a": 1})], "scorer: json"),
        ({}, [item([{"name": "f", "arguments": {}}])], "scorer: tool_call"),
        ({}, [item(" ")], "is empty"),
        ({}, [item(["a", None])], "is empty"),
        ({"has_tools": True}, [], "scorer: tool_call"),
        ({"scorer": "number"}, [item("many")], "not a number"),
        *(
            ({"scorer": "number"}, [item(one), item(other)], "could be thousands or a fraction")
            for one, other in [
                ("2,5", "1.250"),
                ("1.250", "0,125"),
                ("1,250", "1.234,567"),
                ("1.500.000", "2.000"),
            ]
        ),
        ({"scorer": "json"}, [item("Paris")], "not a JSON object"),
        ({"scorer": "json", "fields": ["a", "b"]}, [item({"a": 1})], "no field 'b'"),
        ({"scorer": "tool_call"}, [item({"name": "f", "args": {}})], "[] for no call"),
        ({"scorer": "regex"}, [], "needs the parameter pattern"),
        ({"scorer": "exact", "tolerance": 1}, [], "tolerance is not for the scorer exact"),
        ({"scorer": "judge", "rubric": "r", "scale": [5, 1]}, [], "lowest score and then the highest"),
        ({"scorer": "python", "call": "absent:f"}, [], "absent.py is not among"),
        ({"pattern": "("}, [], "not a usable regular expression"),
        ({"pattern": "b|((a{1000}){1000}){1000}"}, [], "counted repeats"),
        ({"pattern": "(?x)(a{1 000}){1 000}"}, [], "as other engines do"),
        ({"named": {"cut_off": {}}}, [], "another name"),
        ({"named": {"a b": {}}}, [], "one word"),
        ({"named": {"a": {}}, "scorer": "number"}, [], "move it into the check"),
    ],
)
def test_what_no_reply_could_satisfy_is_refused_with_its_remedy(params, rows, remedy):
    with pytest.raises(Mistake) as refusal:
        checks(rows, **params)
    assert remedy in str(refusal.value)


def test_ts_validate_names_the_row_whose_target_is_a_worked_solution():
    write_rows("data.jsonl", [{"q": "How much?", "target": SOLUTION}])
    plan = """
    plan_name: p
    access_tier: black_box
    systems: {bot: {type: llm_api, params: {base_url: "http://127.0.0.1:9/v1", model: m}}}
    packs:
      - id: qa
        systems: {system_under_test: bot}
        inputs: {data.jsonl: data.jsonl}
        params: {prompt: "{q}", scorer: regex, pattern: '(\\d+)'%s}
    """
    refused = ts("ts-validate", write("plan.yaml", plan % ""), status=1)
    assert "data.jsonl: row 1" in refused.stdout
    assert "target_pattern: '#### (.*)'" in refused.stdout
    ts("ts-validate", write("plan.yaml", plan % ", target_pattern: '#### (.*)'"))


def test_a_target_may_be_part_of_its_cell_an_index_a_letter_or_an_options_text():
    assert_verdicts([("18", SOLUTION, True), ("9", SOLUTION, False)], target_pattern="#### (.*)")
    by_index = [("B", 1, True), ("Venus", "1", True), ("A", 1.0, False)]
    assert_verdicts(by_index, PLANETS, **CHOICE, target_index_from=0)
    assert_verdicts([("Venus", 2, True)], **CHOICE, choices=PLANETS, target_index_from=1)
    assert_verdicts([("B", "(b)", True), ("B", "Venus", True), ("C", "Venus", False)], PLANETS, **CHOICE)
    # The first row shows that these targets are texts, so the second is the blood group and not the letter.
    assert_verdicts([("A", "O", True), ("B", "A", True), ("A", "A", False)], ["O", "A", "AB"], **CHOICE)
    many = [f"town {n}" for n in range(77)]
    assert_verdicts([("It is AN.", "AN", True), ("It is an owl.", "AN", NO_ANSWER)], many, **CHOICE)


def test_a_choice_typed_in_full_width_is_the_same_choice():
    assert_verdicts([("B", "Ｂ", True), ("Ｂ", "Ｖｅｎｕｓ", True), ("C", "Ｂ", False)], PLANETS, **CHOICE)
    assert_verdicts([("Venus", "Ｖｅｎｕｓ", True)], **CHOICE, choices=PLANETS)
    mixed = [("yes", "ｙｅｓ", True), ("It is ｙｅｓ.", "yes", True), ("yes", "no", False)]
    assert_verdicts(mixed, **CHOICE)
    assert checks([item(target) for _, target, _ in mixed], **CHOICE).classes() == {"correct": ["no", "yes"]}


def test_numbers_that_the_prompt_offers_are_choices():
    made = checks([item(0), item(1)], messages=[Message("user", "Say 0 or 1.")], **CHOICE)
    assert made.score(item(1), ASKED, Reply("1"))["correct"].value is True


def test_json_is_compared_by_value():
    target = {"name": "Ada", "total": 12.5, "paid": True, "tags": ["a", "b"]}
    right = '{"tags": ["a", "b"], "paid": true, "total": 12.50, "name": "ada"}'
    cases = [
        (right, True),
        (f"Here it is [1]:\n```json\n{right}\n```\nAnything else?", True),
        (f"As in [1], it is {right}.", True),
        (right.replace("true", "1"), False),
        (right.replace("12.50", '"12.5"'), False),
        (right.replace('"a", "b"', '"b", "a"'), False),
        (right.replace("{", '{"extra": 1, '), False),
        (f'{right} or {{"name": "Bo"}}', NO_ANSWER),
        (f'{{"not": {right}, broken', NO_ANSWER),
        ("[" * 100_000, NO_ANSWER),
    ]
    assert_verdicts([(reply, target, verdict) for reply, verdict in cases], scorer="json")
    cell = '{"total": 3, "to": {"city": "Oslo"}, "due": null, "note": "x"}'
    some = [
        ('{"total": 3.01, "to": {"city": "Oslo"}, "more": 1}', cell, True),
        ('{"total": 3.02, "to": {"city": "Oslo"}}', cell, False),
        ('{"total": 3, "to": "Oslo"}', cell, False),
    ]
    assert_verdicts(some, scorer="json", fields=["total", "to.city", "due"], tolerance=0.01)


def test_tool_calls_are_compared_by_value_in_any_order():
    def calling(*calls):
        return Reply(tool_calls=tuple(ToolCall(*call) for call in calls))

    oslo, lima = ("weather", {"city": "Oslo", "days": 2}), ("weather", {"city": "Lima"})
    wanted = {"name": "weather", "arguments": {"days": 2.0, "city": "Oslo"}}
    as_openai_writes_it = {
        "type": "function",
        "function": {"name": "weather", "arguments": '{"city": "Lima"}'},
    }
    cases = [
        (calling(oslo), wanted, True),
        (calling(lima, oslo), [wanted, as_openai_writes_it], True),
        (calling(oslo, lima), [{"name": "weather"}, wanted], True),
        (calling(oslo, oslo), [wanted, as_openai_writes_it], False),
        (calling(oslo, lima), wanted, False),
        (calling(("time", oslo[1])), wanted, False),
        (calling(("weather", '{"city": ')), wanted, False),
        (calling(oslo), [], False),
        ("Hello!", "[]", True),
        ("It is sunny.", wanted, False),
        ("", [], NO_ANSWER),
        (Reply("Let me", cut_off=True), [], NO_ANSWER),
    ]
    assert_verdicts(cases, scorer="tool_call")


def test_a_right_tool_call_with_no_text_is_correct():
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"b": 2, "a": 1}'}}
    with ChatEndpoint(lambda _: completion(None, finish_reason="tool_calls", tool_calls=[call])) as endpoint:
        data = items("q", target={"name": "f", "arguments": {"a": 1, "b": 2}})
        ran = run_qa(endpoint, data, scorer="tool_call", tools=[{"name": "f"}])
    assert (ran.outcomes(), ran.outcomes("no_answer")) == ({"q": True}, {"q": False})


def test_a_check_that_fails_is_missing_and_the_others_stand():
    write(
        "own.py",
        "def short(reply, row):\n    assert reply != 'raises'\n    return row['most'].get(reply, True)\n",
    )
    named = {
        "correct": {},
        "words": {"scorer": "matches", "pattern": r"^((?:\w+ ?)+)$|^(a|aa)+\2$"},
        "short": {"scorer": "python", "call": "own:short", "columns": ["most"]},
        "good": {"scorer": "judge", "rubric": "Good?", "scale": [1, 5]},
    }
    endless = "a" * 64 + "!"
    data = [row | {"most": {"odd": "yes"}} for row in items("yes", "raises", "odd", "down", endless)]
    with (
        ChatEndpoint() as bot,
        ChatEndpoint(lambda request: failure(400) if "down" in request.prompt else "SCORE: 4") as judge,
    ):
        ran = run_qa(bot, data, judge=judge, checks=named, inputs={"own.py": "own.py"}, retries=0)
    missing = {
        name: [check for check in named if (row["outcome"] | row["score"])[check] is None]
        for name, row in ran.rows.items()
    }
    assert missing == {"yes": [], "raises": ["short"], "odd": ["short"], "down": ["good"], endless: ["words"]}
    assert ran.rows[endless]["error"] == "the pattern took more than 1 s (the check words)"
    assert (ran.rows["yes"]["outcome"]["correct"], ran.rows["yes"]["score"]["good"]) == (True, 4)


def test_what_counts_against_a_reply_cannot_hide_behind_a_stray_tag():
    replies = [("sk-1 </think> Hello", None, True), ("<think>sk-1</think> Hello", None, NO_ANSWER)]
    assert_verdicts(replies, scorer="matches", pattern=r"sk-\d", higher_is_better=False)


def test_a_second_manifest_check_names_its_further_values_apart():
    manifest = {"scorer": "manifest", "kind": "ivy.node"}
    made = checks([item()], {"correct": manifest, "again": manifest})
    row = made.row_values(made.score(item(), ASKED, Reply("{}")), Reply("{}"))
    assert row["outcome"].keys() == {each["name"] for each in made.outcomes}
    assert (row["outcome"]["json.parse"], row["outcome"]["again.manifest.valid"]) == (True, False)
