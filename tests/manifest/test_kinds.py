import copy
import json
import random
import socket

import jsonschema
import msgspec
import pytest

import ts_manifest
from support.commands import ROOT, read_json
from support.manifests import (
    AGENT,
    MCP,
    NODE,
    TICKET_SCHEMA,
    TOOL,
    VALID,
    WORKFLOW,
    chain,
    faults,
    scored,
    without,
)

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def schema_of(kind):
    return read_json(ROOT / f"schemas/kinds/{kind}.json")


def node(name, **more):
    return {"id": name, "capability": "step", **more}


def graph(nodes, *edges):
    return {**AGENT, "graph": {"nodes": nodes, "edges": [{"from": edge[0], "to": edge[1]} for edge in edges]}}


@pytest.mark.parametrize("kind", VALID)
def test_the_target_names_the_kind_and_unknown_fields_are_allowed(kind):
    output = json.dumps({**VALID[kind], "extra": 1})
    answer = ts_manifest.score({"output": output, "target": {"id": f"{kind}.generate", "title": "x"}})
    assert list(answer) == ["scores", "pass", "reason", "detail"]
    assert (answer["pass"], answer["detail"]["kind"]) == (True, kind)
    coverage = {} if kind == "workflow" else {"schema.requiredCoverage": 1}
    assert answer["scores"] == {"json.parse": 1, "manifest.valid": 1, "manifest.errorCount": 0, **coverage}


def test_an_explicit_kind_wins_and_the_option_most_of_all():
    request = {"output": "{}", "target": {"id": "ivy.node.x"}, "kind": "ivy.mcp"}
    assert ts_manifest.score(request)["detail"]["kind"] == "ivy.mcp"
    assert ts_manifest.score({**request, "options": {"kind": "workflow"}})["detail"]["kind"] == "workflow"


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"output": "{}"}, "no kind is given"),
        ({"output": "{}", "target": {"id": "ivy.nodejs.x"}}, "names no kind"),
        ({"output": "{}", "kind": "ivy"}, "unknown kind 'ivy'"),
        ({"output": "{}", "kind": "", "target": {"id": "ivy.node.x"}}, "unknown kind ''"),
        ({"output": {}, "kind": "ivy.node"}, r"Expected `str`.*output"),
        ({"output": "{}", "kind": "workflow", "options": {"capabilites": []}}, "capabilites"),
        ({"output": "{}", "kind": "workflow", "options": {"capabilities": ["a.*.b"]}}, "neither an id nor"),
        ({"output": "{}", "kind": "t", "options": {"schemas": {"t": {"type": "nope"}}}}, "cannot be used"),
        ({"output": "{}", "kind": "t", "options": {"schemas": {"t": {"x-rules": ["x"]}}}}, "unknown rule"),
    ],
)
def test_a_callers_error_gets_no_score(request_, message):
    with pytest.raises(ts_manifest.CallerError, match=message):
        ts_manifest.score(request_)


@pytest.mark.parametrize("kind", ["ivy.node", "ivy.mcp", "ivy.agent"])
def test_coverage_is_measured_against_the_schemas_own_required_list(kind):
    required = schema_of(kind)["required"]
    assert len(required) > 1
    for name in required:
        answer = scored(kind, without(VALID[kind], name))
        assert faults(answer) == [(f"/{name}", "required")]
        assert answer["detail"]["missingRequired"] == [name]
        assert answer["scores"]["schema.requiredCoverage"] == (len(required) - 1) / len(required)


def test_a_mistyped_field_is_covered_and_a_null_one_is_not():
    answer = scored("ivy.node", {**NODE, "version": 1, "description": None})
    assert answer["scores"] == {
        "json.parse": 1,
        "manifest.valid": 0,
        "manifest.errorCount": 2,
        "schema.requiredCoverage": 0.8,
    }


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        *[
            ({"id": bad}, [("/id", "bad_id")])
            for bad in ("ivy.node", "ivy.node.", "ivy.mcp.x", "ivy.node.x\n", " ")
        ],
        ({"title": " \xa0\n"}, [("/title", "blank")]),
        ({"inputSchema": True}, [("/inputSchema", "type")]),
        ({"inputSchema": "object"}, [("/inputSchema", "type")]),
        (
            {"inputSchema": {"type": "text", "required": 1, "properties": []}},
            [("/inputSchema", "bad_schema")],
        ),
        ({"inputSchema": {"items": [{}]}}, [("/inputSchema", "bad_schema")]),
        ({"inputSchema": {"$schema": DRAFT_7, "items": [{}]}}, []),
        ({"inputSchema": {"$schema": DRAFT_7, "items": 3}}, [("/inputSchema", "bad_schema")]),
    ],
)
def test_each_fault_of_a_node_is_one_error(change, expected):
    assert faults(scored("ivy.node", {**NODE, **change})) == expected


@pytest.mark.parametrize(
    ("tools", "expected"),
    [
        ([], [("/tools", "minItems")]),
        ({"name": 3}, [("/tools", "type")]),
        (
            [3, {}],
            [("/tools/0", "type"), ("/tools/1/inputSchema", "required"), ("/tools/1/name", "required")],
        ),
        ([{**TOOL, "inputSchema": {}}], [("/tools/0/inputSchema", "bad_schema")]),
        ([{**TOOL, "inputSchema": {"type": "text"}}], [("/tools/0/inputSchema", "bad_schema")]),
        ([{**TOOL, "outputSchema": {"type": "array"}}], []),
        ([TOOL] * 3, [("/tools/1/name", "repeated_name"), ("/tools/2/name", "repeated_name")]),
    ],
)
def test_each_fault_of_a_tool_is_one_error(tools, expected):
    assert faults(scored("ivy.mcp", {**MCP, "tools": tools})) == expected


def test_an_unusual_tool_name_is_only_a_warning():
    answer = scored("ivy.mcp", {**MCP, "tools": [{**TOOL, "name": "find a book"}]})
    assert answer["pass"]
    assert faults(answer, "warnings") == [("/tools/0/name", "unusual_name")]


@pytest.mark.parametrize("kind", ["workflow", "ivy.agent"])
@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (without(AGENT, "graph"), [("/graph", "required")]),
        ({**AGENT, "graph": []}, [("/graph", "type")]),
        ({**AGENT, "graph": {"nodes": [node("a")]}}, []),
        (graph([]), [("/graph/nodes", "minItems")]),
        (graph("a", "ab"), [("/graph/nodes", "type")]),
        (
            graph([{"id": "a", "input": []}]),
            [("/graph/nodes/0/capability", "required"), ("/graph/nodes/0/input", "type")],
        ),
        (
            graph([node("a")] * 3),
            [("/graph/nodes/1/id", "repeated_id"), ("/graph/nodes/2/id", "repeated_id")],
        ),
        (
            graph([node("a")], "xy"),
            [("/graph/edges/0/from", "unknown_node"), ("/graph/edges/0/to", "unknown_node")],
        ),
        (
            graph([node("a")], ("\ufeff", [])),
            [("/graph/edges/0/from", "blank"), ("/graph/edges/0/to", "type")],
        ),
        (graph([node("a")], "aa"), [("/graph/edges", "cycle")]),
        (graph([*map(node, "abcd")], "ab", "ba", "cd", "dc"), [("/graph/edges", "cycle")]),
        (graph([*map(node, "abcde")], "ab", "ab", "ac", "bd", "cd"), []),
    ],
)
def test_structure_is_checked_in_both_modes(kind, manifest, expected):
    assert faults(scored(kind, manifest)) == expected


def test_unresolved_names_fail_a_workflow_and_only_warn_an_agent():
    given = {
        "a/b~": [{"deep": "${nobody}"}],
        "self": "${b}",
        "fine": ["${a}", "${env.HOME}", "see ${nobody}"],
    }
    manifest = graph([node("a", capability="ivy.node.made-here"), node("b", input=given)])
    unresolved = [
        ("/graph/nodes/0/capability", "unknown_capability"),
        ("/graph/nodes/1/input/a~1b~0/0/deep", "unknown_reference"),
        ("/graph/nodes/1/input/self", "unknown_reference"),
    ]
    strict, lenient = scored("workflow", manifest), scored("ivy.agent", manifest)
    assert (faults(strict), faults(strict, "warnings"), strict["pass"]) == (unresolved, [], False)
    assert (faults(lenient), faults(lenient, "warnings"), lenient["pass"]) == ([], unresolved, True)
    assert lenient["scores"]["manifest.errorCount"] == 0
    assert strict["detail"]["unknownCapabilities"] == lenient["detail"]["unknownCapabilities"] == 1
    assert lenient["detail"]["catalogueGiven"] is False


@pytest.mark.parametrize(
    ("catalogue", "unknown"),
    [(["files.read", "text.*"], 0), (["*"], 0), (["files.*", "Text.count"], 1), ([], 2)],
)
def test_a_catalogue_lists_ids_and_prefixes(catalogue, unknown):
    detail = scored("workflow", WORKFLOW, capabilities=catalogue)["detail"]
    assert (detail["unknownCapabilities"], len(detail["errors"]), detail["catalogueGiven"]) == (
        unknown,
        unknown,
        True,
    )


def test_a_chain_of_100_000_nodes_is_scored_and_its_cycle_found():
    manifest = chain(100_000)
    manifest["graph"]["edges"].append({"from": "n99999", "to": "n1"})
    assert faults(scored("workflow", manifest)) == [("/graph/edges", "cycle")]


def test_a_kind_of_ones_own_is_found_by_the_longest_prefix():
    request = {"output": '{"priority": "urgent"}', "target": {"id": "workflow.ticket.make"}}
    answer = ts_manifest.score({**request, "options": {"schemas": {"workflow.ticket": TICKET_SCHEMA}}})
    assert faults(answer) == [("/priority", "enum"), ("/title", "required")]
    assert answer["scores"]["schema.requiredCoverage"] == 0.5


def test_the_required_list_is_found_through_references():
    schema = {
        "$ref": "#/$defs/ticket",
        "allOf": [{"required": ["owner"]}],
        "$defs": {"ticket": TICKET_SCHEMA},
    }
    assert scored("t", {"title": "x"}, schemas={"t": schema})["detail"]["missingRequired"] == [
        "owner",
        "priority",
    ]


def test_each_key_that_is_not_allowed_is_an_error_and_the_reason_stays_one_line():
    schema = {"properties": {"a": {}}, "additionalProperties": False}
    answer = scored("t", {"x\ny": 1, "z": 2}, schemas={"t": schema})
    assert faults(answer) == [("/x\ny", "additionalProperties"), ("/z", "additionalProperties")]
    assert answer["reason"] == r"invalid t: /x\ny is not allowed, and 1 more"
    assert "schema.requiredCoverage" not in answer["scores"]


def test_a_replaced_kind_keeps_its_graph_rules_unless_it_says_otherwise():
    looped, schema = graph([node("a")], "aa"), {"required": ["owner"]}
    answer = scored("workflow", looped, schemas={"workflow": schema})
    assert faults(answer) == [("/graph/edges", "cycle"), ("/owner", "required")]
    assert faults(scored("workflow", looped, schemas={"workflow": {"x-rules": []}})) == []


def test_no_url_in_a_schema_is_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema"
        assert scored("ivy.node", {**NODE, "inputSchema": {"$schema": url, "$ref": url}})["pass"]
        for schema in ({"$ref": url}, {"$schema": url}):
            with pytest.raises(ts_manifest.CallerError, match="cannot be used"):
                scored("t", {}, schemas={"t": schema})
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_kinds_spell_what_they_share_alike():
    schemas = {kind: schema_of(kind) for kind in VALID}
    assert schemas["workflow"]["properties"]["graph"] == schemas["ivy.agent"]["properties"]["graph"]
    assert schemas["ivy.node"]["$defs"] == schemas["ivy.mcp"]["$defs"]
    assert all(schema["$defs"]["text"] == schemas["workflow"]["$defs"]["text"] for schema in schemas.values())


def places(value):
    for key, child in list(value.items() if isinstance(value, dict) else enumerate(value)):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.parametrize("kind", VALID)
def test_damaged_manifests_never_raise_and_another_validator_agrees(kind):
    rng, scorer = random.Random(kind), ts_manifest.Scorer(kind)
    other = jsonschema.Draft202012Validator(schema_of(kind))
    junk = [
        None,
        True,
        0,
        10**40,
        1.5,
        "",
        " ",
        "read",
        "${read}",
        "object",
        [],
        [[]],
        {},
        {"id": {}},
        {"type": 1},
    ]
    rules = {
        "repeated_name",
        "repeated_id",
        "unknown_node",
        "cycle",
        "unknown_capability",
        "unknown_reference",
    }
    for _ in range(300):
        manifest = copy.deepcopy(VALID[kind])
        for _ in range(rng.randint(1, 3)):
            parent, key = rng.choice(list(places(manifest)))
            parent[key] = copy.deepcopy(rng.choice(junk))
        result = scorer.score(json.dumps(manifest))
        msgspec.json.encode(result)
        assert all(fault.code in rules for fault in result.detail.errors) == other.is_valid(manifest), (
            manifest
        )
        assert len({fault.path for fault in result.detail.errors}) == result.scores["manifest.errorCount"]


def test_a_huge_key_is_not_repeated_by_every_fault_below_it():
    answer = scored("workflow", graph([node("a", input={"in": {"k" * 100_000: ["${x}"] * 1000}})]))
    assert faults(answer) == [("/graph/nodes/0/input/in", "unknown_reference")] * 1000


def test_a_broken_schema_says_where_to_look_unless_it_is_huge():
    def message(fields):
        broken = {"type": "object", "properties": dict.fromkeys(map(str, range(fields)), "string")}
        (error,) = scored("ivy.mcp", {**MCP, "tools": [{**TOOL, "inputSchema": broken}]})["detail"]["errors"]
        return error["message"]

    assert message(1) == "must be a JSON Schema of type object (see /tools/0/inputSchema/properties/0)"
    assert message(100_000) == "must be a JSON Schema of type object"
