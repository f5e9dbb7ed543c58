"""lm-eval's results, and the files of samples that share their timestamp."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from msgspec import Struct, ValidationError, convert, field

from ts_import import jsonfile, source_file
from ts_import.collector import Collector, Origin
from ts_import.logs import Labeller, agree, finite, model_name, said
from ts_import.observations import Observation, Said
from ts_import.readers import table
from ts_import.source_file import SourceFile, Unusable
from ts_tables.json_stream import streaming
from ts_tables.outcomes import MISSING

TOOL = "lm-eval"
STAMP = r"(\d{4}-\d\d-\d\dT[\d.-]+)"
RESULTS_NAME = re.compile(rf".*_{STAMP}(?i:\.json(?:\.gz)?)")
SAMPLES_NAME = re.compile(rf"samples_(.+)_{STAMP}(?i:\.jsonl(?:\.gz)?)")
MEANS = ("mean", "nanmean")
NOT_SCORED = "the document was not scored"
RENAMED = "only the timestamp in their names links lm-eval's results and samples, so restore the name"


class MetricConfig(Struct):
    metric: Any = None
    aggregation: Any = None


class Filter(Struct):
    name: str


class Task(Struct):
    filter_list: list[Filter] | None = None
    metric_list: list[MetricConfig] | None = None


class Size(Struct):
    effective: int
    original: int | None = None


class Results(Struct):
    results: dict[str, dict[str, Any]]
    configs: dict[str, Task]
    sizes: dict[str, Size] = field(name="n-samples", default={})
    higher_is_better: dict[str, dict[str, Any] | None] = {}
    model_name: str | None = None
    model_source: str | None = None
    lm_eval_version: str | None = None


class Document(Struct, gc=False):
    doc_id: int
    doc: dict[str, Any] = {}


def read_samples(file: SourceFile, collector: Collector) -> None:
    """One task, by way of the results that it belongs to."""
    if not (named := SAMPLES_NAME.fullmatch(file.stored.name)):
        # Results of one's own may well have columns called doc_id and doc.
        if collector.keys.value_columns():
            table.read(file, collector)
            return
        raise Unusable(RENAMED)
    found = sorted(file.stored.parent.glob(f"*_{named[2]}.*"))
    if not (found := [path for path in found if RESULTS_NAME.fullmatch(path.name)]):
        raise Unusable(f"needs results_{named[2]}.json beside it, which says which values are means")
    if file.stored.resolve() not in collector.by_path:
        with source_file.opened(str(found[0])) as results:
            read_results(results, collector, {named[1]: file.stored})


def read_results(file: SourceFile, collector: Collector, samples: dict[str, Path] | None = None) -> None:
    """`samples` has the file of each task to be read, which by default is all of them."""
    with streaming(file.path, file.name) as stream:
        results = jsonfile.typed(stream.value(), Results, "the file")
        stream.end()
    if not (named := RESULTS_NAME.fullmatch(file.stored.name)):
        raise Unusable(RENAMED)
    whole = collector.read(file, TOOL, partial(note_groups, results))
    if samples is None:
        tasks = filter(results.configs.__contains__, results.results)
        samples = {task: file.stored.with_name(f"samples_{task}_{named[1]}.jsonl") for task in tasks}
    beside = {
        path.name.lower().removesuffix(".gz"): path
        for path in sorted(file.stored.parent.glob(f"samples_*_{named[1]}.*"), reverse=True)
    }
    for task, path in samples.items():
        if task not in results.configs or task not in results.results:
            raise Unusable(f"has no task {task!r}, which {path.name} is of")
        if not (found := path if path.is_file() else beside.get(path.name.lower())):
            raise Unusable(f"needs {path.name} beside it; lm-eval writes that with --log_samples")
        if found.resolve() not in collector.by_path:
            with source_file.opened(str(found)) as lines:
                whole.packs += collector.read(
                    lines, TOOL, partial(read_task, lines, collector, results, task)
                ).packs


def note_groups(results: Results, origin: Origin) -> None:
    origin.version = results.lm_eval_version
    for name, figures in results.results.items():
        if name not in results.configs:
            origin.left_out += [f"{name}/{value_name(key)} (a group of tasks)" for key in reported(figures)]


def reported(figures: dict[str, Any]) -> dict[str, Any]:
    """Keys are metric,filter. Standard errors give way to intervals."""
    return {key: value for key, value in figures.items() if "," in key and "_stderr," not in key}


def value_name(key: str) -> str:
    return key.removesuffix(",none")


def read_task(file: SourceFile, collector: Collector, results: Results, task: str, origin: Origin) -> None:
    origin.version = results.lm_eval_version
    figures, labeller = reported(results.results[task]), Labeller(collector.keys, task)
    documents, not_numbers = read_documents(file, list(figures), results.configs[task], labeller)
    labeller.refuse_unseen()
    if (size := results.sizes.get(task)) and not are_all(
        list(documents.values()), size, results.results[task]
    ):
        raise Unusable(f"has {len(documents):,} documents, but its results count {size.effective:,}")

    aggregations = {str(entry.metric): entry.aggregation for entry in results.configs[task].metric_list or []}
    means = []
    for key, figure in figures.items():
        column = values_of(documents.values(), key)
        if key not in not_numbers and is_mean(key, column, figure, aggregations.get(key.partition(",")[0])):
            means.append(key)
        else:
            origin.left_out.append(f"{task}/{value_name(key)}")

    pack = collector.new_pack(origin, task, model_name(results.model_name or results.model_source or ""))
    directions = results.higher_is_better.get(task) or {}
    for key in means:
        if isinstance(higher := directions.get(key.partition(",")[0]), bool):
            pack.higher_is_better[value_name(key)] = higher
    for doc_id in sorted(documents):
        document = documents[doc_id]
        document.values = {value_name(key): document.values[key] for key in means if key in document.values}
        # A document to which none of the means applies is no missing value.
        if document.values:
            collector.add(pack, document)


def values_of(documents: Iterable[Observation], key: str) -> list[float]:
    return [value for document in documents if (value := document.values.get(key)) is not None]


def are_all(documents: list[Observation], size: Size, figures: dict[str, Any]) -> bool:
    """Whether no document has been lost from the file."""
    if size.effective == len(documents):
        return True
    if "sample_len" in figures:
        # Newer versions count the documents of the metric that has most.
        return size.effective in Counter(key for document in documents for key in document.values).values()
    # Older ones count the whole task even after --samples. Only the figures themselves can then show a loss.
    agreed = []
    for key, figure in reported(figures).items():
        if (column := values_of(documents, key)) and agree(fmean(column), figure):
            error = figures.get(key.replace(",", "_stderr,", 1))
            known = isinstance(error, float) and len(column) > 1
            agreed.append(not known or agree(stdev(column) / len(column) ** 0.5, error))
    return size.effective == size.original and len(documents) < size.effective and {*agreed} == {True}


def read_documents(
    file: SourceFile, keys: list[str], task: Task, labeller: Labeller
) -> tuple[dict[int, Observation], set[str]]:
    """Each document has a line for each filter. Also gives the keys whose values are not single numbers."""
    by_filter = defaultdict(list)
    for key in keys:
        metric, _, filter_name = key.partition(",")
        by_filter[filter_name].append((metric, key))
    # Before November 2024 a line did not name its filter, and a document's lines came in this order.
    filters = [entry.name for entry in task.filter_list or []] or list(by_filter) or [""]
    lines_seen: Counter[int] = Counter()
    documents: dict[int, Observation] = {}
    not_numbers = set()
    for line in jsonfile.lines(file.path, file.name, dict[str, Any]):
        document = jsonfile.typed(line, Document, "a sample")
        if document.doc_id not in documents:
            labels = labeller.label(document.doc_id, document.doc)
            texts = texts_of(line) if labeller.keys.texts else {}
            documents[document.doc_id] = Observation(labels, 0, {}, error=NOT_SCORED, said=texts)
        values = documents[document.doc_id].values
        filter_name = line.get("filter", filters[lines_seen[document.doc_id] % len(filters)])
        lines_seen[document.doc_id] += 1
        for metric, key in by_filter[str(filter_name)]:
            if key in values:
                raise Unusable(f"has {key} twice for the document {document.doc_id}")
            if isinstance(text := line.get(metric), str) and text.strip().casefold() in MISSING:
                values[key] = None
            elif metric in line:
                try:
                    values[key] = finite(convert(line[metric], float | bool | None, strict=False))
                except ValidationError:
                    not_numbers.add(key)
    return documents, not_numbers


def texts_of(line: dict[str, Any]) -> Said:
    """A request is a context, then settings or else a continuation, whose likelihood stands for a reply."""
    requests = [[*each(request), None, None] for request in each(line.get("arguments"))]
    replies = [next(iter(each(repeats)), None) for repeats in each(line.get("resps"))]
    scored = [
        f"{request[1].strip()} (log-likelihood {reply[0]})"
        for request, reply in zip(requests, replies, strict=False)
        if isinstance(request[1], str) and isinstance(reply, list) and reply
    ]
    reply = "\n".join(scored) or next(iter(replies), None)
    return said(prompt=requests[0][0] if requests else None, reply=reply, target=line.get("target"))


def each(parts: object) -> list[Any]:
    """Newer versions write a list as an object with numbered keys."""
    return list(parts.values()) if isinstance(parts, dict) else parts if isinstance(parts, list) else []


def is_mean(key: str, column: list[float], figure: object, aggregation: object) -> bool:
    """An aggregation that is a function of the task's own, or is left out, counts if it gives the mean."""
    matches = agree(fmean(column) if column else None, figure)
    if aggregation in MEANS:
        if not matches and isinstance(figure, int | float) and finite(figure) is not None:
            raise Unusable(
                f"its values of {key} do not give the {figure} in its results; one of the files has changed"
            )
        return bool(column)
    return matches and not (isinstance(aggregation, str) and aggregation.isidentifier())
