"""lm-eval's results, and the files of samples that share their timestamp."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec import Struct, field

from ts_import import jsonfile
from ts_import.collector import Collector, Labels, Observation, Origin, Unusable, Values
from ts_import.logs import Labeller, agree, finite, model_name

TOOL = "lm-eval"
STAMP = r"(\d{4}-\d\d-\d\dT[\d.-]+)"
RESULTS_NAME = re.compile(rf".*_{STAMP}\.json")
SAMPLES_NAME = re.compile(rf"samples_(.+)_{STAMP}\.jsonl")
MEANS = ("mean", "nanmean")
RENAMED = "only the timestamp in their names links lm-eval's results and samples, so restore the name"


class Metric(Struct):
    metric: Any = None
    aggregation: Any = None


class Task(Struct):
    metric_list: list[Metric] | None = None


class Size(Struct):
    effective: int


class Results(Struct):
    results: dict[str, dict[str, Any]]
    configs: dict[str, Task]
    sizes: dict[str, Size] = field(name="n-samples", default={})
    model_name: str | None = None
    model_source: str | None = None
    lm_eval_version: str | None = None


class Document(Struct, gc=False):
    doc_id: int
    doc: dict[str, Any] = {}


def results_of(samples: Path) -> tuple[Path, str]:
    """The results that a file of samples belongs to, and its task."""
    if not (named := SAMPLES_NAME.fullmatch(samples.name)):
        raise Unusable(RENAMED)
    if not (found := sorted(samples.parent.glob(f"*_{named[2]}.json"))):
        raise Unusable(f"needs results_{named[2]}.json beside it, which says which values are means")
    return found[0], named[1]


def read_results(path: Path, origin: Origin) -> tuple[Results, dict[str, Path]]:
    """The results, and the file of samples for each task."""
    with jsonfile.streaming(path) as stream:
        results = jsonfile.typed(stream.value(), Results, "the file")
        stream.end()
    if not (named := RESULTS_NAME.fullmatch(path.name)):
        raise Unusable(RENAMED)
    origin.version = results.lm_eval_version
    samples = {}
    for name, figures in results.results.items():
        if name in results.configs:
            samples[name] = path.parent / f"samples_{name}_{named[1]}.jsonl"
        else:
            origin.left_out += [f"{name}/{value_name(key)} (a group of tasks)" for key in reported(figures)]
    return results, samples


def reported(figures: dict[str, Any]) -> dict[str, Any]:
    """Keys are metric,filter. Standard errors give way to intervals."""
    return {key: value for key, value in figures.items() if "," in key and "_stderr," not in key}


def value_name(key: str) -> str:
    return key.removesuffix(",none")


def read_samples(path: Path, origin: Origin, collector: Collector, results: Results, task: str) -> None:
    origin.version = results.lm_eval_version
    figures, labeller = reported(results.results[task]), Labeller(collector.keys, task)
    documents, not_numbers = read_documents(path, list(figures), labeller)
    labeller.refuse_unseen()
    if (size := results.sizes.get(task)) and size.effective != len(documents):
        raise Unusable(f"has {len(documents):,} documents, but its results count {size.effective:,}")

    aggregations = {str(entry.metric): entry.aggregation for entry in results.configs[task].metric_list or []}
    means = []
    for key, figure in figures.items():
        column = [value for _, values in documents.values() if (value := values.get(key)) is not None]
        if key not in not_numbers and is_mean(key, column, figure, aggregations.get(key.partition(",")[0])):
            means.append(key)
        else:
            origin.left_out.append(f"{task}/{value_name(key)}")

    pack = collector.new_pack(origin, task, model_name(results.model_name or results.model_source or ""))
    for _, (labels, values) in sorted(documents.items()):
        kept = {value_name(key): values[key] for key in means if key in values}
        # A document to which none of the means applies is no missing value.
        if kept:
            collector.add(pack, Observation(labels, 0, kept, error="the document was not scored"))


def read_documents(
    path: Path, keys: list[str], labeller: Labeller
) -> tuple[dict[int, tuple[Labels, Values]], set[str]]:
    """Each document has a line for each filter. Also gives the keys whose values are not single numbers."""
    by_filter = defaultdict(list)
    for key in keys:
        metric, _, filter_name = key.partition(",")
        by_filter[filter_name].append((metric, key))
    documents: dict[int, tuple[Labels, Values]] = {}
    not_numbers = set()
    for line in jsonfile.lines(path, path.name, dict[str, Any]):
        document = jsonfile.typed(line, Document, "a sample")
        if document.doc_id not in documents:
            documents[document.doc_id] = labeller.label(document.doc_id, document.doc), {}
        values = documents[document.doc_id][1]
        if "filter" not in line and len(by_filter) > 1:
            raise Unusable("does not say which filter each line is of; run it with a newer lm-eval")
        for metric, key in by_filter[str(line.get("filter", next(iter(by_filter), "")))]:
            if key in values:
                raise Unusable(f"has {key} twice for the document {document.doc_id}")
            if isinstance(value := line.get(metric, ...), int | float | None):
                values[key] = finite(value)
            elif metric in line:
                not_numbers.add(key)
    return documents, not_numbers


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
