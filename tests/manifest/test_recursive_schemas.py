"""A schema that refers to itself along several paths must not cost one listing for each path."""

import json
import random

import jsonschema_rs
import pytest

from support.chat import ChatEndpoint
from support.commands import ts, write
from support.qa import items, run_qa
from ts_manifest import Scorer
from ts_manifest.result import pointer

REF = {"$ref": "#/$defs/e"}
LEAF = {"type": "object", "properties": {"field": {"type": "string"}}, "required": ["field"]}
FIELD = {"properties": {"field": {"type": "string"}}}
DEEPEST = "/args/0" * 60 + "/field"


def args(ref=REF):
    return {"properties": {"args": {"type": "array", "items": ref}}}


def branches(ref=REF):
    return [
        {"properties": args(ref)["properties"] | {"op": {"const": op}}, "required": ["args", "op"]}
        for op in ("and", "or", "not")
    ] + [LEAF]


def rooted(expression):
    return {"$defs": {"e": expression}, **REF}


def draft(number, expression):
    return {"$schema": f"http://json-schema.org/draft-0{number}/schema#", **expression}


TWICE = {"allOf": [args(), args(), FIELD]}
SCHEMAS = {
    "oneOf": (rooted({"oneOf": branches()}), ""),
    "anyOf": (rooted({"anyOf": branches()}), ""),
    "allOf": (rooted(TWICE), DEEPEST),
    "not": (rooted({"not": {"not": {"oneOf": branches()}}, "x-fault": {"code": "bad"}}), ""),
    "if": (rooted({"if": args(), "then": args(), "else": {"allOf": [args(), args()]}, **FIELD}), DEEPEST),
    "dependentSchemas": (rooted({"dependentSchemas": {"op": args(), "args": args()}, **FIELD}), DEEPEST),
    "inheritance": (
        {"$defs": {"base": FIELD | {"allOf": [args()]}, "e": {"$ref": "#/$defs/base", **args()}}, **REF},
        DEEPEST,
    ),
    "contains": (
        rooted({"properties": {"args": {"items": REF, "anyOf": [{"contains": REF}] * 2}}, "anyOf": [FIELD]}),
        None,
    ),
    "unevaluated": (rooted({"oneOf": branches(), "unevaluatedProperties": False}), None),
    "root": ({"oneOf": branches({"$ref": "#"})}, ""),
    "anchor": (rooted({"$anchor": "it", "allOf": [args({"$ref": "#it"})] * 2 + [FIELD]}), DEEPEST),
    "dynamic": (
        rooted({"$dynamicAnchor": "it", "allOf": [args({"$dynamicRef": "#it"})] * 2 + [FIELD]}),
        DEEPEST,
    ),
    "id": (rooted({"$id": "https://example.org/e", "allOf": [args({"$ref": "#"})] * 2 + [FIELD]}), DEEPEST),
    "odd name": (
        {"$defs": {"a/b %é": {"anyOf": branches({"$ref": "#"})}}, "$ref": "#/$defs/a~1b%20%25%C3%A9"},
        "",
    ),
    "draft 4": (draft(4, {"allOf": [args({"$ref": "#"})] * 2 + [FIELD]}), DEEPEST),
    "draft 7": (draft(7, {"oneOf": branches({"$ref": "#"})}), ""),
    "in place": (rooted({"allOf": [REF, *TWICE["allOf"]]}), None),
}


def nested(depth, field):
    value = {"field": field}
    for _ in range(depth):
        value = {"op": "not", "args": [value]}
    return value


def test_a_deep_output_gets_its_answer_within_a_small_memory():
    requests = [
        {
            "output": json.dumps(nested(60, field)) + padding,
            "kind": "k",
            "options": {"schemas": {"k": schema}},
        }
        for schema, _ in SCHEMAS.values()
        for field, padding in [("name", ""), (1, ""), (1, " " * (600 << 10))]
    ]
    path = write("in.jsonl", "".join(json.dumps(request) + "\n" for request in requests))
    done = ts("sh", "-c", 'ulimit -v 1000000; exec manifest-score "$0"', path, status=1, timeout=60)
    answers = iter(map(json.loads, done.stdout.splitlines()))
    for name, (_, place) in SCHEMAS.items():
        assert next(answers)["pass"], name
        for invalid in next(answers), next(answers):
            assert not invalid["pass"], name
            assert place is None or [error["path"] for error in invalid["detail"]["errors"]] == [place], name


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_faults_of_a_shallow_output_are_where_the_validator_finds_them(name):
    schema, chance, invalid = SCHEMAS[name][0], random.Random(name), 0
    scorer, plain = Scorer("k", schemas={"k": schema}), jsonschema_rs.validator_for(schema)

    def expression(depth):
        if not depth or chance.random() < 0.3:
            return {"field": chance.choice(["name", "name", 1])}
        return {"op": chance.choice(["and", "or", "xor"]), "args": [expression(depth - 1) for _ in range(2)]}

    for value in (expression(2) for _ in range(30)):
        places = {pointer(error.instance_path) for error in plain.iter_errors(value)}
        found = {fault.path for fault in scorer.score(json.dumps(value)).detail.errors}
        assert {path.removesuffix("/op").removesuffix("/args").removesuffix("/field") for path in found} == {
            path.removesuffix("/op").removesuffix("/args").removesuffix("/field") for path in places
        }
        invalid += bool(found)
    assert 0 < invalid < 30


def test_a_fault_behind_a_reference_keeps_its_own_wording():
    field = {"pattern": "^a", "x-fault": {"code": "bad_field", "message": "must begin with a"}}
    schema = rooted({"allOf": [args(), args(), {"properties": {"field": field}}]})
    result = Scorer("k", schemas={"k": schema}).score(json.dumps(nested(2, "b")))
    assert result.reason == "invalid k: /args/0/args/0/field must begin with a"


def test_qa_scores_a_deep_reply_as_invalid():
    inputs = {"k.json": write("k.json", json.dumps(SCHEMAS["oneOf"][0]))}
    with ChatEndpoint(lambda request: json.dumps(nested(60, 1 if request.prompt == "bad" else "a"))) as model:
        ran = run_qa(
            model,
            items("good", "bad"),
            inputs=inputs,
            scorer="manifest",
            kind="k",
            kind_schemas={"k": "k.json"},
        )
    assert ran.outcomes("manifest.valid") == {"good": True, "bad": False}
