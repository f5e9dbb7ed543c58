"""Inspect's logs: .eval, a zip with a member for each sample, and .json."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from msgspec import Meta, Struct

from ts_import import jsonfile
from ts_import.archive import Archive
from ts_import.collector import Collector, Origin
from ts_import.logs import MAX_UNRUN_SAMPLES, Labeller, agree, finite, model_name, said
from ts_import.observations import Labels, Observation, Values
from ts_import.source_file import SourceFile, Unusable
from ts_tables.json_stream import streaming

TOOL = "Inspect"
GRADES = {"C": 1.0, "I": 0.0, "P": 0.5, "N": 0.0}
WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
MEANS = ("accuracy", "mean")
UNSCORED = {"excluded": "the sample was excluded", "grader_failed": "the judge failed"}
NO_GRADE = "Grade not found in model output"
EXCEPTION = re.compile(r"[A-Za-z]{1,50}(?:Error|Exception)(?=\()")


class Dataset(Struct):
    samples: int | None = None
    sample_ids: list[str | int] | None = None


class Config(Struct):
    epochs: Annotated[int, Meta(ge=1)] | None = None
    limit: int | tuple[int, int] | None = None
    log_samples: bool | None = None


class Scorer(Struct):
    name: str
    metrics: Any = None


class Spec(Struct):
    task: str
    model: str
    dataset: Dataset
    config: Config
    packages: dict[str, str] = {}
    scorers: list[Scorer] | None = None
    metrics: Any = None


class ReportedMetric(Struct):
    value: Any
    group: str | None = None


class Reported(Struct):
    name: str
    scorer: str
    reducer: str | None = None
    metrics: dict[str, ReportedMetric] = {}


class Results(Struct):
    total_samples: int = 0
    scores: list[Reported] = []


class Header(Struct):
    eval: Spec
    status: str = "started"
    results: Results | None = None


class Score(Struct, gc=False):
    value: Any = None
    reason: str | None = None
    explanation: str | None = None


class Usage(Struct, gc=False):
    input_tokens: int = 0
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    output_tokens: int = 0
    total_cost: float | None = None


class Failure(Struct, gc=False):
    message: str = ""


class Sample(Struct, gc=False):
    id: str | int
    epoch: Annotated[int, Meta(ge=1)] = 1
    scores: dict[str, Score] | None = None
    metadata: dict[str, Any] | None = None
    model_usage: dict[str, Usage] = {}
    total_time: float | None = None
    error: Failure | None = None
    invalidation: Any = None


class Output(Struct, gc=False):
    completion: str = ""
    choices: list[dict[str, Any]] = []

    def reply(self) -> object:
        message = self.choices[0].get("message", {}) if self.choices else {}
        return self.completion or message.get("content") or message.get("tool_calls")


class SampleWithTexts(Sample, gc=False):
    """A record of its own, so that the texts are not even built unless they are asked for."""

    input: Any = None
    target: Any = None
    output: Output | None = None


def merged_log(path: Path) -> Path | None:
    """For NAME.shards/K/FILE, which is one worker's part of a run, the log of the whole run."""
    folder = path.parent.parent
    return folder.with_suffix(".eval") if folder.suffix == ".shards" else None


def read_eval(file: SourceFile, collector: Collector) -> None:
    collector.read(file, TOOL, lambda origin: read_members(file, origin, collector))


def read_json(file: SourceFile, collector: Collector) -> None:
    collector.read(file, TOOL, lambda origin: read_document(file, origin, collector))


def read_members(file: SourceFile, origin: Origin, collector: Collector) -> None:
    with file.path.open("rb") as packed:
        archive = Archive(packed)
        # A run that was killed has written only the start of its header.
        start = "header.json" if "header.json" in archive.members else "_journal/start.json"
        header = jsonfile.decode(archive.read(start), Header, start)
        log = Log(header.eval, origin, collector)
        for name in archive.members:
            if name.startswith("samples/") and name.endswith(".json"):
                log.add(jsonfile.decode(archive.read(name), log.record, name))
        log.finish(header)


def read_document(file: SourceFile, origin: Origin, collector: Collector) -> None:
    parts: dict[str, Any] = {}
    log = Log(spec_in(file), origin, collector)
    with streaming(file.path, file.name) as stream:
        for key in stream.names():
            if key == "samples":
                for number, sample in enumerate(stream.elements(), 1):
                    log.add(jsonfile.typed(sample, log.record, f"sample {number}"))
            else:
                parts[key] = stream.value()
        stream.end()
    log.finish(jsonfile.typed(parts, Header, "the header"))


def spec_in(file: SourceFile) -> Spec:
    """Inspect writes it before the samples, but a program that rewrites the log may not."""
    with streaming(file.path, file.name) as stream:
        for key in stream.names():
            if key == "eval":
                return jsonfile.typed(stream.value(), Spec, key)
            stream.skip()
    raise Unusable("has no key eval")


class Log:
    """Takes one sample at a time, and keeps what it needs to find the unrun ones and check the means."""

    def __init__(self, spec: Spec, origin: Origin, collector: Collector) -> None:
        origin.version = spec.packages.get("inspect_ai")
        keys = collector.keys
        if keys.cluster is None and (cluster := declared_cluster(spec)):
            keys = keys._replace(cluster=cluster)
            origin.remarks.append(f"its standard errors are clustered by {cluster!r}, and so are the rows")
        task = spec.task.rpartition("/")[2]
        self.origin, self.collector, self.labeller = origin, collector, Labeller(keys, task)
        self.pack = collector.new_pack(origin, task, model_name(spec.model))
        self.pack.all_apply = True
        self.record = SampleWithTexts if keys.texts else Sample
        self.labels: dict[str, Labels] = {}
        self.by_item: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.unreadable: Counter[str] = Counter()

    def add(self, sample: Sample) -> None:
        labels = self.labels[str(sample.id)] = self.labeller.label(sample.id, sample.metadata or {})
        values: Values = {}
        for name, given in flattened(sample.scores or {}):
            try:
                values[name] = value = None if sample.invalidation else number(given)
            except (TypeError, ValueError, OverflowError):
                self.unreadable[name] += 1
                continue
            if given in ("C", "I"):
                self.pack.higher_is_better[name] = True
            if value is not None:
                self.by_item[name][labels.item_id].append(value)
        observation = Observation(
            labels, sample.epoch - 1, values, cost(sample), why_missing(sample), failed=bool(sample.error)
        )
        if isinstance(sample, SampleWithTexts):
            reply = sample.output and sample.output.reply()
            observation.said = said(prompt=sample.input, reply=reply, target=sample.target)
        self.collector.add(self.pack, observation)

    def finish(self, header: Header) -> None:
        if not self.labels:
            unlogged = header.eval.config.log_samples is False
            raise Unusable("holds no samples" + "; run Inspect without --no-log-samples" * unlogged)
        self.labeller.refuse_unseen()
        if unrun := self.add_unrun(header):
            self.origin.remarks.append(
                f"its status is {header.status!r}; {unrun:,} unrun samples are missing values"
            )
        if not self.pack.names and not self.unreadable:
            # Nothing was scored, so only the header knows what is missing.
            self.pack.names = {scorer.name.rpartition("/")[2]: None for scorer in header.eval.scorers or []}
        for name, count in self.unreadable.items():
            if name in self.by_item:
                self.origin.remarks.append(
                    f"{name} is missing in {count:,} of the samples, being no number or grade"
                )
            else:
                self.pack.names.pop(name, None)
                self.origin.left_out.append(f"{name} (its values are not numbers)")
        for name in [name for name in self.pack.names if name not in self.by_item]:
            # A scorer of several values has a single NaN when it is excluded, which is no value of its own.
            if any(other.startswith(f"{name}.") for other in self.pack.names):
                del self.pack.names[name]
        for reported in header.results.scores if header.results else []:
            self.compare(reported)

    def add_unrun(self, header: Header) -> int:
        epochs, ids = header.eval.config.epochs or 1, header.eval.dataset.sample_ids
        count = planned_items(header)
        if count * epochs - self.pack.count_rows() > MAX_UNRUN_SAMPLES:
            raise Unusable(f"has more than the limit of {MAX_UNRUN_SAMPLES:,} unrun samples")
        if ids is None:
            ids = [*self.labels, *(f"unrun {at + 1}" for at in range(len(self.labels), count))]
        before = self.pack.count_rows()
        for own_id in map(str, ids):
            labels = self.labels.get(own_id) or Labels(
                f"unrun {own_id}" if self.collector.keys.id else self.labeller.default_id(own_id)
            )
            for replicate in range(epochs):
                if labels.item_id not in self.pack.seen[replicate]:
                    self.collector.add(
                        self.pack, Observation(labels, replicate, {}, error="the sample was not run")
                    )
        return self.pack.count_rows() - before

    def compare(self, reported: Reported) -> None:
        """Name each of Inspect's figures that the rows do not give. Standard errors give way to intervals."""
        name = reported.scorer if reported.name == reported.scorer else f"{reported.scorer}.{reported.name}"
        items: dict[str, list[float]] = self.by_item.get(name, {})
        ours = fmean(map(fmean, items.values())) if items else None
        for metric, figure in reported.metrics.items():
            if "stderr" in metric or (name in self.unreadable and not items):
                continue
            if reported.reducer not in (None, "mean"):
                self.origin.left_out.append(f"{name}/{metric} ({reported.reducer} of the epochs)")
            elif metric not in MEANS or figure.group:
                self.origin.left_out.append(f"{name}/{metric}")
            elif ours is not None and not agree(ours, figure.value):
                self.origin.remarks.append(
                    f"{name}/{metric} is {figure.value} in the log and {ours} in the rows"
                )


def declared_cluster(spec: Spec) -> str | None:
    """The key in stderr(cluster=...). Metrics stand in lists and mappings, nested in several ways."""
    parts = [spec.metrics, *(scorer.metrics for scorer in spec.scorers or [])]
    for part in parts:
        if isinstance(part, dict) and isinstance(part.get("cluster"), str):
            return str(part["cluster"])
        parts += part.values() if isinstance(part, dict) else part if isinstance(part, list) else []
    return None


def planned_items(header: Header) -> int:
    dataset, config = header.eval.dataset, header.eval.config
    if dataset.sample_ids is not None:
        return len(dataset.sample_ids)
    if header.results:
        return header.results.total_samples // (config.epochs or 1)
    limit = config.limit if isinstance(config.limit, tuple) else (0, config.limit)
    return len(range(dataset.samples or 0)[limit[0] : limit[1]])


def flattened(scores: dict[str, Score]) -> Iterator[tuple[str, Any]]:
    for scorer, score in scores.items():
        if isinstance(score.value, dict):
            yield from ((f"{scorer}.{key}", value) for key, value in score.value.items())
        else:
            yield scorer, None if judge_failed(score) else score.value


def judge_failed(score: Score) -> bool:
    """Older versions mark such a sample incorrect."""
    return score.explanation is not None and score.explanation.startswith(NO_GRADE)


def number(value: Any) -> float | None:
    """As Inspect's value_to_float, but where that would give 0 and a warning, this raises."""
    if isinstance(value, str):
        value = GRADES.get(value, WORDS.get(value.lower(), value))
    return None if value is None else finite(float(value))


def why_missing(sample: Sample) -> str:
    """An error's own text can quote a request and its key, so only its type is kept."""
    if sample.invalidation:
        return "the sample was invalidated"
    if sample.error:
        kind = EXCEPTION.match(sample.error.message)
        return f"the sample failed with {kind[0]}" if kind else "the sample failed"
    for score in (sample.scores or {}).values():
        if reason := UNSCORED.get("grader_failed" if judge_failed(score) else score.reason or ""):
            return reason
    return "the sample was not scored"


def cost(sample: Sample) -> dict[str, float]:
    spent: defaultdict[str, float] = defaultdict(float)
    for usage in sample.model_usage.values():
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        spent["input_tokens"] += usage.input_tokens + cached
        spent["output_tokens"] += usage.output_tokens
        if (dollars := finite(usage.total_cost)) is not None:
            spent["usd"] += dollars
    if (seconds := finite(sample.total_time)) is not None:
        spent["seconds"] = seconds
    return spent
