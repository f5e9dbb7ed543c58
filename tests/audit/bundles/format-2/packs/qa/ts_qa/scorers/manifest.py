"""`manifest`: the reply is a valid manifest. ts_manifest decides."""

from collections.abc import Sequence

import msgspec

import ts_manifest
from ts_manifest.result import COVERAGE, ERROR_COUNT, PARSE, VALID
from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.records import Message, Reply
from ts_qa.scorers import base
from ts_qa.scorers.base import Verdict
from ts_qa.templates import Template
from ts_qa.values import Json, Mistake, parse_json


class Scorer(base.Scorer):
    takes = ("kind", "kind_schemas", "capabilities", "pattern", "case_sensitive")
    needs = ("kind",)

    def __init__(self, check: Check, inputs: Inputs) -> None:
        super().__init__(check, inputs)
        self._kind = Template(check.kind or "", "kind")
        self.columns = list(self._kind.columns)
        self.outcomes = [{"name": name, "higher_is_better": True} for name in (PARSE, VALID)]
        self.scores = [
            {"name": ERROR_COUNT, "min": 0, "higher_is_better": False},
            {"name": COVERAGE, "min": 0, "max": 1, "higher_is_better": True},
        ]
        self._schemas = {kind: _schema(inputs, name) for kind, name in (check.kind_schemas or {}).items()}
        self._by_kind: dict[str, ts_manifest.Scorer] = {}
        if not self.columns:
            self._compiled(check.kind or "")

    def _compiled(self, kind: str) -> ts_manifest.Scorer:
        if kind not in self._by_kind:
            capabilities = self.check.capabilities
            try:
                self._by_kind[kind] = ts_manifest.Scorer(
                    kind, schemas=self._schemas, capabilities=capabilities
                )
            except ts_manifest.CallerError as error:
                raise Mistake(str(error), "kind") from None
        return self._by_kind[kind]

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        kind = self._kind.fill(item)
        try:
            self._compiled(kind)
        except Mistake as mistake:
            raise item.mistake(str(mistake)) from None

    def unknown(self, item: Item) -> Verdict:
        # An empty object parses, so its result names every value of the kind.
        outcome, score = ts_manifest.row_values(self._compiled(self._kind.fill(item)).score("{}"))
        return Verdict(outcome=dict.fromkeys(outcome), score=dict.fromkeys(score))

    def score(self, item: Item, messages: Sequence[Message], reply: Reply) -> Verdict:
        said = self.said(reply)
        result = self._compiled(self._kind.fill(item)).score(said.text)
        verdict = said.verdict(result.passed, "manifest") if said.text else self.no_answer(reply)
        verdict.outcome, verdict.score = ts_manifest.row_values(result)
        verdict.detail = {"manifest": msgspec.to_builtins(result)}
        return verdict


def _schema(inputs: Inputs, name: str) -> Json:
    if not inputs.exists(name):
        known = ", ".join(inputs.names()) or "none"
        raise Mistake(
            f"kind_schemas: the pack has no input named {name!r}; its inputs are: {known}", "kind_schemas"
        )
    try:
        with inputs.open(name) as file:
            schema: Json = parse_json(file.read())
    except (ValueError, RecursionError) as error:
        raise Mistake(f"{name}: is not JSON: {error}", "kind_schemas") from None
    return schema
