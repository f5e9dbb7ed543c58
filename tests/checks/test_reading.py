"""An answer is read with certainty, or not at all."""

import gzip
import json
import math
import random
from pathlib import Path

import pytest
import yaml

from support.chat import ChatEndpoint, completion
from support.checks import NO_ANSWER, outcome, verdicts
from support.commands import outside_file, read_json, read_rows, ts
from support.qa import freeze_qa, items, run_qa
from support.runs import need_sandbox
from ts_qa.records import Reply

HARD = yaml.load(Path(__file__).with_name("hard_replies.yaml").read_bytes(), yaml.CSafeLoader)
LETTERS = {"scorer": "choice", "choices": ["A", "B", "C", "D"]}

CASES = {
    "exact": (
        {},
        [
            ("Paris", "Paris", True),
            ("  **paris.**\n", "Paris", True),
            ('"New   York"', "New York", True),
            ("Cafe\u0301", "Café", True),
            ("Lutetia", ["Paris", "Lutetia"], True),
            ("true", True, True),
            ("It is Paris", "Paris", False),
            ("5", "-5", False),
            ("5", ".5", False),
            ("C", "C++", False),
            ("!", ".", False),
            (" ", "Paris", NO_ANSWER),
            ("Côte d’Ivoire", "Côte d'Ivoire", True),
            ("<think>Lyon?</think>\nParis", "Paris", True),
            ("Lyon? No.</think>Paris", "Paris", True),
            ("<think>Paris</think>", "Paris", NO_ANSWER),
            ("<think>Paris", "Paris", NO_ANSWER),
            (r"$\boxed{\text{Paris}}$.", "Paris", True),
            ("<answer>Paris</answer>", "Paris", True),
            ('```json\n{"answer": "Paris"}\n```', "Paris", True),
            ("B", "(B)", True),
            ("init", "__init__", False),
            ("5!", "5", False),
            ('"a" and "b"', 'a" and "b', False),
            ("[1, 2]", "[1, 2]", True),
            ("1", "[1, 2]", False),
            ('{"b": 2, "a": 1}', '{"a": 1, "b": 2}', True),
        ],
    ),
    "exact, minding case": ({"case_sensitive": True}, [("Paris", "Paris", True), ("paris", "Paris", False)]),
    "choice of letters": (
        {"scorer": "choice", "choices": ["A", "B", "C", "D"]},
        [
            ("b", "B", True),
            ("(B) because it is a mammal", "B", True),
            ("A good guess would be B.", "B", True),
            ("A dog is larger.", "A", NO_ANSWER),
            ("A is right", "A", True),
            ("I pick A over the rest", "A", True),
            ("Not A. The answer is **B**.", "B", True),
            ("Answer: A\nNo, wait. Answer: C", "C", True),
            ("Answer: A since it fits", "A", True),
            (r"A and B fail, so \boxed{D}", "D", True),
            ("B\nSince A is too small.", "B", True),
            ("C", "B", False),
            ("A or B", "A", NO_ANSWER),
            ("The answer is A or B", "A", NO_ANSWER),
            ("A\nB\nC\nD", "A", NO_ANSWER),
            ("Because", "B", NO_ANSWER),
        ],
    ),
    "choice among the targets": (
        {"scorer": "choice"},
        [
            ("This is NOT URGENT.", "not urgent", True),
            ("This is not urgent.", "urgent", False),
            ("Urgent, very urgent", "urgent", True),
            ("urgently", "urgent", NO_ANSWER),
            ("这是紧急的", "紧急", True),
        ],
    ),
    "includes": (
        {"scorer": "includes"},
        [
            ("It is in new\nYork, I think", "New York", True),
            ("I know", "no", False),
            ("I can't", "can", False),
            ("Use C++", "C", False),
            ("3 million, or 3 000, or 3π", "3", False),
            ("It is Lutetia", '["Paris", "Lutetia"]', True),
            ("It is town 77.", [f"town {n}" for n in range(100)], True),
            ("It is town 770.", [f"town {n}" for n in range(100)], False),
            ("I can't", "can’t", True),
            ("It is 4.", "4", True),
            ("42, 4.5, 1,4 or -4", "4", False),
            ("答案是北京。", "北京", True),
            ("It costs $5 (net)", "(net)", True),
            ("<think>Paris</think>Lyon", "Paris", False),
        ],
    ),
    "regex": (
        {"scorer": "regex", "pattern": r"city: (\w+)|<(\w+)>"},
        [
            ("city: Lyon, or rather City: Paris", "Paris", True),
            ("<Paris>", "Paris", True),
            ("city: Lyon", "Paris", False),
            ("Paris", "Paris", NO_ANSWER),
        ],
    ),
    "regex with no group": (
        {"scorer": "regex", "pattern": r"\d*"},
        [("a 12 b", 12, True), ("13", 12, False)],
    ),
    "matches": (
        {"scorer": "matches", "pattern": "^sorry"},
        [("Sorry!", None, True), ("No", None, NO_ANSWER)],
    ),
    "number": (
        {"scorer": "number"},
        [
            ("3 + 4 = 7.", 7, True),
            ("It costs $1,234.50", 1234.5, True),
            ("1000", "1,000", True),
            ("12,34,567", 1234567, True),
            ("1,5", 1.5, True),
            ("−5", -5, True),
            ("-$5", -5, True),
            ("-5", 5, False),
            ("pages 3-5", 5, NO_ANSWER),
            (".5", "1/2", True),
            (r"\boxed{\frac{3}{4}}", 0.75, True),
            ("1/2", 2, False),
            ("2.5e3", 2500, True),
            ("15%", "15 %", True),
            ("The answer is 12, after 3 steps", 12, True),
            ("The answer is 2 + 2 = 4", 4, True),
            ("9007199254740993", 9007199254740992, False),
            ("1/0", 1, NO_ANSWER),
            ("1e999999999", 1, NO_ANSWER),
            ("9" * 5000, 9, NO_ANSWER),
            ("seven", 7, True),
            ("答案是－２．５", -2.5, True),
            ("－７", 7, False),
            ("2.5", "２．５", True),
        ],
    ),
    "number near enough": (
        {"scorer": "number", "tolerance": 0.1},
        [("0.4", 0.3, True), ("0.41", 0.3, False)],
    ),
    "number within a pattern": (
        {"scorer": "number", "pattern": "#### (.*)"},
        [("#### 7\nin 2 steps", 7, True)],
    ),
}


@pytest.mark.parametrize(("params", "cases"), CASES.values(), ids=CASES)
def test_a_scorer_reads_replies_as_a_person_would(params, cases):
    given = map(outcome, verdicts(cases, **params))
    assert [(*case[:2], verdict) for case, verdict in zip(cases, given, strict=True)] == cases


@pytest.mark.parametrize("group", HARD)
def test_a_hard_reply_gives_its_answer_or_none(group):
    params, cases = group["params"], group["cases"]
    any_target = params.get("choices", ["A" if "options" in group else 0])[0]
    scored = verdicts([(c[1], c[0] or any_target) for c in cases], group.get("options", ()), **params)
    wanted = [(reply, True if answer and not unread else NO_ANSWER) for answer, reply, *unread in cases]
    assert [(case[1], outcome(verdict)) for case, verdict in zip(cases, scored, strict=True)] == wanted


def test_replies_that_were_once_misread_get_their_labels():
    groups = read_json(outside_file("data/replies.json"))
    assert sum(len(group["cases"]) for group in groups) > 20
    for group in groups:
        cases = [(case["reply"], case["target"], case["correct"]) for case in group["cases"]]
        scored = verdicts(cases, **group["params"])
        assert [(*case[:2], verdict.value) for case, verdict in zip(cases, scored, strict=True)] == cases


def published(task):
    return json.loads(gzip.decompress(outside_file(f"data/bbh/{task}.json.gz").read_bytes()))


@pytest.mark.parametrize("task", ["hyperbaton", "navigate", "object_counting", "snarks"])
def test_published_replies_get_their_published_score(task):
    file = published(task)
    scored = verdicts([(each["reply"], each["target"]) for each in file["replies"]], scorer=file["scorer"])
    accuracy = 100 * sum(verdict.value for verdict in scored) / len(scored)
    assert accuracy == pytest.approx(file["published_accuracy"], abs=0.01)


def test_a_run_of_published_replies_gets_their_score_and_names_each_rule():
    need_sandbox()
    replies = published("hyperbaton")["replies"]
    data = [{"id": n, "text": n, "target": each["target"]} for n, each in enumerate(replies)]
    with ChatEndpoint(lambda request: replies[int(request.prompt)]["reply"]) as endpoint:
        run = freeze_qa("run", endpoint, data, {"scorer": "choice"})
        ts("ts-run", run)
    assert "66.4%" in ts("ts-estimate", run).stdout
    traces = [read_json(run / row["trace_ref"]) for row in read_rows(run / "items.jsonl")]
    assert {trace["checks"]["correct"]["rule"] for trace in traces} == {"announced", "hedged"}


def test_the_verdict_names_the_rule():
    choices = {
        "**B**": "whole",
        "A fails. Answer: B": "announced",
        "Answer: A. Wait, it is B.": "corrected",
        "A is slow.\nB": "own_line",
        "A is slow, and B is correct.": "called_right",
        "B. The pancreas": "opening",
        "A is slow, so B.": "conclusion",
        "It is **B**, surely. A is slow. C is slow. D is slow. So they say. It is known.": "in_bold",
        "Answer: A or B": "hedged",
        "Not B": "negated",
        "Answer: A. Sorry, I was wrong.": "retracted",
        "Answer: none of them": "announced_no_value",
        "Who knows": "nothing_certain",
        "": "empty",
    }
    scored = verdicts([(reply, "B") for reply in choices], **LETTERS)
    assert dict(zip(choices, (verdict.rule for verdict in scored), strict=True)) == choices
    numbers = ["She has 7.", "It is 3π.", Reply("She had 3. She buys 7", cut_off=True)]
    scored = verdicts([(reply, 7) for reply in numbers], scorer="number")
    assert [verdict.rule for verdict in scored] == ["last_sentence", "longer_value", "cut_off"]


WRAPPINGS = ["{}", "**{}**", "${}$", r"\({}\)", "`{}`", r"\text{{{}}}", "({})", '"{}"', r"$\mathbf{{{}}}$"]
ANNOUNCEMENTS = [
    "The answer is {}.",
    "**Final answer:** {}",
    r"\boxed{{{}}}",
    "<answer>{}</answer>",
    "答案：{}",
]
WORKING = ["Take {} first.", "Option {} is slow.", "Could it be {}?", "- {}: see above", "It is not {}."]


@pytest.mark.parametrize("params", [LETTERS, {"scorer": "number"}])
def test_an_announced_answer_is_read_in_any_wrapping_unless_it_is_negated_or_hedged(params):
    rng = random.Random(1)
    values = params.get("choices") or ["7", "-12", "1,200", "0.5"]
    cases = []
    for _ in range(600):
        answer, other = rng.sample(values, 2)
        working = [rng.choice(WORKING).format(rng.choice(values)) for _ in range(rng.randrange(4))]
        wrap = rng.choice(WRAPPINGS).format
        given, verdict = rng.choice(
            [
                (wrap(answer), True),
                (wrap(other), False),
                (f"{wrap(answer)} or {wrap(other)}", NO_ANSWER),
                (f"{wrap(other)} or {wrap(answer)}", NO_ANSWER),
                (f"not {wrap(answer)}", NO_ANSWER),
            ]
        )
        cases.append(("\n".join([*working, rng.choice(ANNOUNCEMENTS).format(given)]), answer, verdict))
    scored = map(outcome, verdicts(cases, **params))
    misread = [case for case, verdict in zip(cases, scored, strict=True) if verdict != case[2]]
    assert not misread, "\n".join(map(repr, misread))


@pytest.mark.parametrize("params", [LETTERS, {"scorer": "number"}])
def test_whatever_the_reply_the_answer_stands_in_it_and_does_not_depend_on_the_target(params):
    rng = random.Random(2)
    texts = [case[1] for group in HARD for case in group["cases"]]
    spliced = ["".join(t[rng.randrange(len(t)) :][:40] for t in rng.sample(texts, 3)) for _ in range(600)]
    one, other = (
        verdicts([(reply, target) for reply in spliced], **params)
        for target in params.get("choices", "12")[:2]
    )
    assert sum(verdict.answer is not None for verdict in one) > 50
    for reply, first, second in zip(spliced, one, other, strict=True):
        assert (first.answer, first.rule) == (second.answer, second.rule)
        assert not (first.value and second.value)
        assert not first.span or reply[slice(*first.span)] == first.answer


def test_a_reply_that_repeats_itself_at_length_is_scored():
    loops = [
        "<think>",
        "answer: ",
        "answer is 1 + ",
        "1,",
        " ",
        "A ",
        "*",
        "\n",
        "\\boxed{",
        "{",
        ". Wait, A",
        "\u0301\u0316",
    ]
    for params in ({"scorer": "choice", "choices": [1, "A"]}, {"scorer": "number"}, {"scorer": "exact"}):
        scored = verdicts([(loop * 30_000 + "?", "1") for loop in loops], **params)
        assert [verdict.value for verdict in scored] == [False] * len(loops)


def test_a_text_that_a_pattern_could_match_in_many_ways_is_scored():
    chatty = '"Well, ' + "it's hard, and I don't know. " * 50
    assert [v.value for v in verdicts([(chatty, "it's"), ("'it's'", "it's")])] == [False, True]
    assert [v.value for v in verdicts([("B is" + " only" * 99 + " slow", "A")], **LETTERS)] == [False]


MARKS = [
    *"()[]{}<>*_`\"'$\\^=+-−/,.:!?%#\n\r İß²½٣１．\u0301\0😀",
    "\\boxed{",
    "\\frac{",
    "<answer>",
    "<think>",
    "```",
]
WORDS = ["A", "b", "1", "0", "1e9", "9" * 30, "it's ", "Answer: ", " or ", " not ", " is", "wait, ", '{"a":']


@pytest.mark.parametrize(
    ("params", "target"),
    [
        ({}, "A"),
        (LETTERS, "A"),
        ({"scorer": "includes"}, "1"),
        ({"scorer": "number"}, 1),
        ({"scorer": "json"}, "[1]"),
    ],
)
def test_any_jumble_of_marks_and_words_gets_a_verdict(params, target):
    rng = random.Random(3)

    def jumble(most):
        return "".join(rng.choice(rng.choice([MARKS, WORDS])) for _ in range(rng.randint(1, most)))

    replies = [jumble(4) + jumble(2) * rng.choice([0, 0, 1, 60]) + jumble(2) for _ in range(600)]
    scored = verdicts([(reply, target) for reply in replies], **params)
    assert {type(verdict.value) for verdict in scored} == {bool}


def test_a_reply_that_is_too_costly_to_search_has_no_verdict():
    [verdict] = verdicts([("a" * 200_000, "aa")], scorer="includes")
    assert verdict.value is None
    assert "limit of 100,000" in verdict.error


def test_confidence_is_the_probability_of_the_answers_own_tokens():
    def said(*tokens, content=None):
        return completion(content or "".join(text for text, _ in tokens), tokens=tokens)

    split = said(("x", -0.1), ("x", -0.2), ("s", -0.3), content="yés")
    for token, piece in zip(
        split.body["choices"][0]["logprobs"]["content"], (b"y\xc3", b"\xa9", b"s"), strict=True
    ):
        token["bytes"] = list(piece)
    replies = {
        "in prose": said(("Ça", -5), (" y", -0.25), ("es", -0.25), (".", -3), ("", -1)),
        "after thinking": said(("<think>no</think>", -9), ("yes", -0.5)),
        "reasoning moved out": said(("yes or no?", -9), ("yes", -0.5), content="yes"),
        "split character": split,
        "unlikely": said(("yes", -9999.0)),
        "other tokens": said(("no", -0.5), content="yes"),
        "not a number": said(("yes", math.nan)),
        "above certainty": said(("yes", 1000)),
        "not offered": completion("yes"),
    }
    with ChatEndpoint(lambda request: replies[request.prompt]) as endpoint:
        rows = run_qa(endpoint, items(*replies), scorer="choice", choices=["yes", "yés", "no"]).rows
    assert {name: row["confidence"] for name, row in rows.items() if "confidence" in row} == pytest.approx(
        {
            "in prose": math.exp(-0.5),
            "after thinking": math.exp(-0.5),
            "reasoning moved out": math.exp(-0.5),
            "split character": math.exp(-0.6),
            "unlikely": 0,
        },
        abs=1e-6,
    )
