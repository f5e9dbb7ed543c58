"""Inspect's samples as rows, by the code of ts-import. Each is written when it ends, so a kill loses none."""

from typing import Any

import msgspec
from inspect_ai.log import EvalSample, EvalSpec

from ts_core.problems import Problem, Refusal
from ts_format.records.row import Expected, Row
from ts_import.collector import Collector, Origin
from ts_import.keys import Keys
from ts_import.readers import inspect as reader


class SampleRows:
    def __init__(self, spec: EvalSpec, params: dict[str, Any]) -> None:
        self._spec = msgspec.json.decode(spec.model_dump_json(exclude_none=True), type=reader.Spec)
        self._keys = Keys(
            id=params.get("id_key"),
            cluster=params.get("cluster_key"),
            strata={key: key for key in params.get("strata_keys", [])},
        )
        self._score_names = set(params.get("score_names", []))
        self.labeller = self._log(Collector(self._keys)).labeller

    def _log(self, collector: Collector) -> reader.Log:
        return reader.Log(self._spec, Origin(self._spec.task, reader.TOOL), collector)

    def expected(self, sample_id: str | int, metadata: dict[str, Any] | None) -> Expected:
        labels = self.labeller.label(sample_id, metadata or {})
        return Expected(item_id=labels.item_id, stratum=labels.stratum, cluster=labels.cluster)

    def of_sample(self, sample: EvalSample) -> Row:
        text = sample.model_dump_json(include=set(reader.Sample.__struct_fields__), exclude_none=True)
        with Collector(self._keys) as collector:
            collector.scores |= self._score_names
            log = self._log(collector)
            log.add(msgspec.json.decode(text, type=reader.Sample))
            log.pack.names |= dict.fromkeys(log.unreadable)
            ((row,),) = collector.rows()
        # An import sees every sample before it decides what is a score. Here the plan has to say.
        if unlisted := row.score.keys() - self._score_names:
            name = min(unlisted)
            message = f"{name} is {row.score[name]} for {row.item_id}; list it in the parameter score_names"
            raise Refusal(Problem("not_an_outcome", message))
        unscored = len(sample.scores or {}) < len(self._spec.scorers or [])
        error = row.error or ("the sample was not scored" if unscored else None)
        return msgspec.structs.replace(row, pack_id=None, replicate=None, error=error)
