from pathlib import Path

import pytest

from support.commands import outside_file, ts, ts_json, write

EXAMPLE = """\
plan_name: demo
access_tier: black_box
systems: {chatbot: {type: llm_api}}
packs:
  - {id: example_pack, systems: {system_under_test: chatbot}, params: {max_items: 5}}
"""
KEY = "sk-" + "a1B2" * 8


def problems(*options):
    return ts_json("ts-validate", "plan.yaml", *options, status=1)["problems"]


def test_the_transcripts_are_exact():
    write("plan.yaml", EXAMPLE)
    write("broken.yaml", EXAMPLE.replace("max_items", "max_itemz"))
    assert ts("ts-validate", "plan.yaml").stdout == "plan.yaml: ok, 1 pack(s)\n"
    broken = ts("ts-validate", "broken.yaml", status=1)
    assert broken.stdout + broken.stderr == (
        "broken.yaml: 1 problem(s)\n  example_pack: pack does not accept parameter 'max_itemz'\n"
    )


def test_a_plan_and_card_written_for_touchstone_pass():
    ts("ts-validate", outside_file("peer/plan.yaml"), "-s", outside_file("peer/card.yaml"))


def test_every_problem_is_listed_at_once_with_its_place(edit):
    edit("seed: 7", "sede: 7")
    edit("system_under_test: bot", "system_under_test: bott")
    edit("max_items: 3", "max_items: lots\n      lable: x\n    replicates: 0")
    edit("correct", "corect", "card.yaml")
    found = [(p["path"], p["line"], p["column"]) for p in problems("-s", "card.yaml")]
    assert found[:5] == [("plan.yaml", *place) for place in [(3, 1), (10, 15), (12, 7), (13, 7), (14, 5)]]
    assert [place[:2] for place in found[5:]] == [("card.yaml", 5)]
    shown = ts("ts-validate", "plan.yaml", status=1).stdout
    assert "  plan.yaml:13:7: probe: pack does not accept parameter 'lable'; did you mean 'label'?\n" in shown


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seed: 7", "access_tier: white_box", "given twice, on lines 2 and 3"),
        ("max_items: 3", "max_items: lots", "must be a whole number, not 'lots'"),
        ("max_items: 3", "max_items: 2.5", "must be a whole number"),
        ("max_items: 3", "temperature: .nan", "must be a number"),
        ("max_items: 3", "scorer: chioce", "did you mean 'choice'?"),
        ("max_items: 3", "extra: [1]", "must be a mapping"),
        ("max_items: 3", "seed: 3", "ts-run sets the parameter 'seed'"),
        ("system_under_test: bot", "system_under_test: ghost", "system 'ghost' is not defined"),
        ("system_under_test: bot", "judge: bot", "needs a system for the role 'system_under_test'"),
        ("system_under_test: bot", "system_under_test: bot, juge: bot", "did you mean 'judge'?"),
        ("type: llm_api", "type: database", "must be of type llm_api or agent"),
        ("http://127.0.0.1:8080", "127.0.0.1:8080", "an http:// or https:// URL"),
        ("packs:", "packs: []\nanalysis:", "'packs' must not be empty"),
        ("id: probe", "id: prob", "did you mean 'probe'?"),
        ("id: probe", "id: Big-One\n    pack: probe", "an id is 1 to 32"),
        ("id: probe", "id: probe\n    pack: ../packs/probe", "not a path"),
        ("packs:", "packs:\n  - {id: probe, systems: {system_under_test: bot}}", "used twice"),
        ("id: probe", "id: probe\n    shards: 2", "cannot be sharded"),
        ("id: probe", "id: probe\n    inputs: {data: absent.csv}", "absent.csv does not exist"),
        ("id: probe", "id: probe\n    inputs: {../up: card.yaml}", "plain file name"),
        ("seed: 7", "score_card: absent.yaml", "No such file"),
        ("seed: 7", "analysis: {by: [langauge]}", "did you mean 'language'?"),
        ("seed: 7", "analysis: {pass_at: [2]}", "needs 2 replicates"),
        (
            "seed: 7",
            "analysis: {judged: [{judge: correct, human: label}]}",
            "no pack has the outcome 'label'",
        ),
        ("    type: llm_api", "\ttype: llm_api", "spaces, not tabs"),
    ],
)
def test_validate_and_freeze_refuse_the_same_plans(edit, old, new, cause):
    edit(old, new)
    assert cause in ts("ts-validate", "plan.yaml", status=1).stdout
    assert cause in ts("ts-freeze", "plan.yaml", "-o", "run", status=2).stderr
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("outcomes:", "outcome:", "unknown key 'outcome'"),
        ("type: integer", "type: integr", "did you mean 'integer'?"),
        ("Example.org", "'https://example.org/v1'", "no scheme, path or *"),
        ("Example.org", "'*.example.org'", "no scheme, path or *"),
        ("{judge.", "{jugde.", "did you mean 'judge'?"),
        ("[correct]", "[correct]\ncalibrates: corect", "did you mean 'correct'?"),
        ("[correct]", "[correct]\nscores: [correct]", "declared twice"),
        ("[correct]", "[correct]\nscores: [{name: s, min: 5, max: 1}]", "min must be below max"),
    ],
)
def test_a_faulty_manifest_is_named_with_its_line(edit, old, new, cause):
    edit(old, new, "packs/probe/manifest.yaml")
    (problem,) = problems()
    assert cause in problem["message"]
    assert problem["path"] == "packs/probe/manifest.yaml"
    assert problem["line"] > 1


def test_the_card_that_the_plan_names_is_checked_against_the_strata(edit):
    edit("seed: 7", "score_card: card.yaml")
    edit("{name: correct}", "{source: worst_stratum, name: correct, keys: [region]}", "card.yaml")
    assert "region" in problems()[0]["message"]
    edit("id: probe", "id: probe\n    strata: [region]")
    ts("ts-validate", "plan.yaml")


@pytest.mark.parametrize(
    "typed",
    [
        '8080/v1", api_key: s3cr3t-value',
        '8080/v1", apiKey: s3cr3t-value',
        '8080/v1", key: s3cr3t-value',
        '8080/v1", headers: {Authorization: "Basic s3cr3t-value"}',
        '8080/v1", headers: {X-Api-Key: s3cr3t-value}',
        '8080/v1", other: "https://me:s3cr3t-value@example.org/"',
        '8080/v1?key=s3cr3t-value"',
        f'8080/v1", note: [{KEY}]',
    ],
)
def test_a_typed_credential_is_refused_and_never_repeated(edit, typed):
    edit('8080/v1"', typed)
    shown = ts("ts-validate", "plan.yaml", status=1).stdout
    assert "secrets: [MY_API_KEY]" in shown
    assert "s3cr3t" not in shown
    assert KEY not in shown


def test_a_value_under_secrets_is_refused_and_never_repeated(edit):
    edit("type: llm_api", f"type: llm_api\n    secrets: [{KEY}]")
    shown = ts("ts-validate", "plan.yaml", status=1).stdout
    assert "never a value" in shown
    assert KEY not in shown


def test_ordinary_parameters_are_not_taken_for_credentials(edit):
    edit('/v1"', '/v1?api-version=1", max_tokens: 9, eos_token: "</s>", api_key: EMPTY, tokenizer: bpe')
    edit("max_items: 3", "max_items: 3\n      label: See https://example.org/?code=US")
    edit("max_items: 3", "extra: {key: id, answer_key: label, text: Bearer bonds are risk-free-for-everyone}")
    ts("ts-validate", "plan.yaml")


def test_packs_are_found_beside_the_plan_or_where_the_option_says(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    ts("ts-validate", "../plan.yaml", cwd="elsewhere")
    Path("packs").rename("moved")
    assert problems()[0]["code"] == "no_manifest"
    ts("ts-validate", "plan.yaml", "--manifests", "moved")


def test_a_missing_plan_is_a_no():
    assert "No such file" in ts("ts-validate", "absent.yaml", status=1).stdout


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ('/v1?code=s3cr3t"}', "`code=${MY_API_KEY}` in base_url"),
        ('/v1?a=1&subscription-key=s3cr3t"}', "`subscription-key=${MY_API_KEY}`"),
        ('/v1?x=s3cr3tA1b2C3d4E5f6G7"}', "`x=${MY_API_KEY}`"),
        ('/v1", extra_headers: {X-Gateway: s3cr3t}}', "under the system's `headers`"),
        ('/v1", default_query: {ticket: s3cr3t}}', "in the query of its base_url"),
        ('/v1"}\n    headers: {Helicone-Auth: Bearer s3cr3t}', "write ${MY_API_KEY} in its place"),
        ('/v1"}\n    headers: {X-Gateway: s3cr3tA1b2C3d4E5f6G7}', "write ${MY_API_KEY} in its place"),
        ('/v1"}\n    headers: {X-Gateway: abc}', "write ${MY_API_KEY} in its place"),
        ('/v1"}\n    headers: {X-Acme: s3cr3t}', "write ${MY_API_KEY} in its place"),
        ('/v1"}\n    headers: {X-Acme: Basic dXNlcg==}', "write ${MY_API_KEY} in its place"),
        ('/v1", api_key: "${s3cr3t}"}', "only in a system's `headers` and base_url"),
        ('/v1"}\n    headers: {x-api-key: "${s3cr3t-value}"}', "never a value"),
    ],
)
def test_a_secret_in_a_query_or_a_header_is_refused_with_the_way_to_pass_it(edit, typed, remedy):
    edit('/v1"}', typed)
    shown = ts("ts-validate", "plan.yaml", status=1).stdout
    assert remedy in shown
    assert "s3cr3t" not in shown


def test_a_query_and_a_header_can_refer_to_a_secret(edit):
    headers = '{Authorization: "Bearer ${KEY}", X-Team: evals, OpenAI-Project: proj_A1b2C3d4E5f6G7h8I9}'
    edit('/v1"}', f'/v1?api-version=2024-10-21&code=${{KEY}}"}}\n    headers: {headers}\n    secrets: [KEY]')
    ts("ts-validate", "plan.yaml")
    edit("[KEY]", "[KEYS]")
    assert [p["message"] for p in problems()] == 2 * [
        "system 'bot': ${KEY} is not one of its `secrets`; did you mean 'KEYS'?"
    ]


def test_what_could_never_run_is_found_before_the_run(edit):
    edit("type: llm_api", 'type: llm_api\n    egress: ["https://db"]\n    headers: {"X A": b, X-B: "c\\nd"}')
    more = [
        "replicates: 10000",
        "shards: 10000",
        "resources: {memory_mb: 100}",
        "publish_ids: true",
        "outcomes: [correct]",
        "scores: [{name: s, min: 2, max: 1}]",
    ]
    edit("max_items: 3", "\n    ".join([f"label: {'x' * 131_072}", *more]))
    shown = ts("ts-validate", "plan.yaml", status=1).stdout
    for cause in [
        "an entry of egress is a host or host:port",
        "a header's name has no space",
        "'X-B' must be one line",
        "100,000,000 units, and a plan may have 100,000",
        "can only raise memory_mb, and the pack's manifest asks for 2048",
        "`publish_ids` is for a pack that is `private`",
        "the pack declares 'correct'",
        "min must be below max",
        "Linux passes at most 131,071",
    ]:
        assert cause in shown


def test_a_plan_without_qa_loads_none_of_it():
    imported = ts("ts-validate", "plan.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "ts_plan.plan_checks" in imported
    assert [name for name in ("ts_qa", "ts_tables", "numpy", "aiohttp") if name in imported] == []
