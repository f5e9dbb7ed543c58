"""promptfoo's results, as .json and as .jsonl."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, product
from operator import itemgetter
from statistics import multimode
from typing import Any

import msgspec

from ts_core import files
from ts_import import jsonfile
from ts_import.cells import BadCell
from ts_import.collector import Collector, Origin
from ts_import.keys import LETTERS
from ts_import.logs import MAX_UNRUN_SAMPLES, Labeller, finite, model_name, said
from ts_import.observations import Labels, Observation, Said, Values
from ts_import.readers.promptfoo_records import Assertion, Grading, Summary, Test, TestResult, Tokens
from ts_import.source_file import SourceFile, Unusable
from ts_tables.json_stream import streaming

TOOL = "promptfoo"
PROVIDER_ERROR = 2
UNKNOWN: Values = {"pass": None, "score": None}
PLAIN_LABEL = re.compile(rf"[{LETTERS} .+-]{{1,40}}")
ROW_NUMBER = re.compile(r"Row #[0-9]+")
"""The description that promptfoo gives a test from a CSV file, which is its place and not its name."""
IN_ORDER = msgspec.json.Encoder(order="sorted")
HTTP_STATUS = re.compile(r"API error: ([0-9]{3})\b")


def read_jsonl(file: SourceFile, collector: Collector) -> None:
    results = jsonfile.lines(file.path, file.name, TestResult)
    collector.read(file, TOOL, lambda origin: Grid(results, origin, collector).hand_in())


def read_json(file: SourceFile, collector: Collector) -> None:
    collector.read(file, TOOL, lambda origin: read_document(file, origin, collector))


def read_document(file: SourceFile, origin: Origin, collector: Collector) -> None:
    parts: dict[str, Any] = {}
    grid = Grid(results_in(file, parts), origin, collector)
    around = jsonfile.typed(parts, Summary, "the file")
    origin.version = around.metadata.promptfoo_version if around.metadata else None
    totals = [column.metrics for column in around.prompts]
    counted = sum(total.test_pass_count + total.test_fail_count + total.test_error_count for total in totals)
    if counted > len(grid.seen):
        raise Unusable(f"has {len(grid.seen):,} results, but its own totals count {counted:,}")
    # Only a finished evaluation has a duration. If that has fewer results than tests, they were filtered.
    if around.runtime_options and around.config and around.stats and around.stats.duration_ms is None:
        tests = around.config.tests
        grid.add_unrun(len(tests) if isinstance(tests, list) else 0, around.runtime_options.repeat)
    grid.hand_in()
    imported = {name for pack in origin.packs for name in pack.names}
    derived = {name for total in totals for name in total.named_scores if value_name(name) not in imported}
    origin.left_out += [f"{name} (derived from totals)" for name in sorted(derived)]


def results_in(file: SourceFile, parts: dict[str, Any]) -> Iterator[TestResult]:
    """Also fills `parts` with what stands beside the results and around them."""
    with streaming(file.path, file.name) as stream:
        for outer in stream.names():
            if outer != "results":
                parts[outer] = stream.value()
                continue
            for inner in stream.names():
                if inner == "results":
                    for number, result in enumerate(stream.elements(), 1):
                        yield jsonfile.typed(result, TestResult, f"result {number}")
                else:
                    parts[inner] = stream.value()
        stream.end()


class Grid:
    """The results by column, which is a prompt with a provider, and by the index of their test."""

    def __init__(self, results: Iterable[TestResult], origin: Origin, collector: Collector) -> None:
        self.origin, self.collector = origin, collector
        self.columns: dict[int, tuple[str, str]] = {}
        self.seen: dict[tuple[int, int], Observation] = {}
        labeller, weights = Labeller(collector.keys), set[tuple[str, float]]()
        unnumbered: dict[tuple[str, str], int] = {}
        digests: list[str] = []
        first_digests: dict[str, str] = {}
        shared: set[str] = set()
        for result in results:
            if result.prompt_idx is None or result.test_idx is None:
                position = unnumbered.setdefault(column_of(result), len(unnumbered)), len(self.seen)
            elif (position := (result.prompt_idx, result.test_idx)) in self.seen:
                raise Unusable("has two results for one test and prompt; give each evaluation its own file")
            if position[0] not in self.columns:
                self.columns[position[0]] = column_of(result)
            test = result.test_case or Test(vars=result.vars)
            digest, labels = identify(test, labeller)
            digests.append(digest)
            if first_digests.setdefault(labels.item_id, digest) != digest:
                shared.add(labels.item_id)
            try:
                values, error = values_of(result, test.assertions or [])
                observation = Observation(labels, 0, values, cost(result), error)
            except BadCell as fault:
                raise Unusable(f"result {len(self.seen) + 1}: {fault}") from None
            if collector.keys.texts:
                observation.said = texts_of(result)
            self.seen[position] = observation
            if result.grading_result and result.grading_result.named_score_weights:
                weights.update(result.grading_result.named_score_weights.items())
        labeller.refuse_unseen()
        # Different tests may share a description.
        if shared and not collector.keys.id:
            for digest, one in zip(digests, self.seen.values(), strict=True):
                if one.labels.item_id in shared:
                    one.labels.item_id += f" {digest}"
        kinds = Counter(name for name, _ in weights)
        origin.left_out += [f"{name} (weighted across tests)" for name in sorted(kinds) if kinds[name] > 1]

    def add_unrun(self, tests: int, repeat: int) -> None:
        """The repeats of a test have consecutive indexes."""
        planned = max([tests * repeat, *(index + 1 for _, index in self.seen)])
        if (unrun := planned * len(self.columns) - len(self.seen)) > MAX_UNRUN_SAMPLES:
            raise Unusable(f"has more than the limit of {MAX_UNRUN_SAMPLES:,} unrun tests")
        known = {index // repeat: one.labels for (_, index), one in self.seen.items()}
        for column, index in product(self.columns, range(planned)):
            labels = known.get(index // repeat) or Labels(f"unrun {index // repeat + 1}")
            self.seen.setdefault((column, index), Observation(labels, 0, {}, error="the test was not run"))
        if unrun:
            self.origin.remarks.append(f"it did not finish; {unrun:,} unrun tests are missing values")

    def hand_in(self) -> None:
        """A repeat has no number of its own, so equal tests are replicates in the order of their indexes.

        A test that is there more often than most was listed again. Its copies are items of one cluster.
        """
        packs = {
            index: self.collector.new_pack(self.origin, *self.columns[index])
            for index in sorted(self.columns)
        }
        self.collector.scores.add("score")
        for pack in packs.values():
            pack.higher_is_better = {"pass": True, "score": True}
        in_order = sorted(self.seen.items(), key=itemgetter(0))
        times: dict[int, dict[str, int]] = {column: {} for column in packs}
        for (column, _), observation in in_order:
            item_id = observation.labels.item_id
            observation.replicate = before = times[column].get(item_id, 0)
            times[column][item_id] = before + 1
        repeat = min(multimode(chain.from_iterable(map(dict.values, times.values()))), default=1)
        copied = {item_id for own in times.values() for item_id, count in own.items() if count > repeat}
        for (column, _), observation in in_order:
            if (labels := observation.labels).item_id in copied:
                copy, observation.replicate = divmod(observation.replicate, repeat)
                item_id = f"{labels.item_id} (copy {copy + 1})" if copy else labels.item_id
                observation.labels = Labels(item_id, labels.stratum, labels.cluster or labels.item_id)
            self.collector.add(packs[column], observation)
        if copied:
            self.origin.remarks.append(
                f"{len(copied):,} of its tests are listed more than once; copies form a cluster"
            )


def column_of(result: TestResult) -> tuple[str, str]:
    """The prompt and the provider. A prompt without a label has its own text there, which is not copied."""
    label = result.prompt.label or result.prompt.display or ""
    if not PLAIN_LABEL.fullmatch(label) or label == result.prompt.raw:
        label = f"prompt-{(result.prompt_id or files.sha256(label.encode()))[:6]}"
    return label, model_name(result.provider.label or result.provider.id)


def identify(test: Test, labeller: Labeller) -> tuple[str, Labels]:
    """By content, so that an item keeps its id when tests are added, moved or repeated."""
    if test.vars is None and test.description is None:
        raise Unusable("its tests cannot be told apart; write it again without PROMPTFOO_STRIP_TEST_VARS")
    description = "" if test.description is None else str(test.description)
    if test.vars and description.startswith("Row") and ROW_NUMBER.fullmatch(description):
        test.description, description = None, ""
    # promptfoo adds these variables as it runs.
    given = (test.vars or {}).items()
    test.vars = {name: value for name, value in given if name[:2] != "__" and name != "_conversation"}
    digest = files.sha256(IN_ORDER.encode(test))[:12]
    metadata = test.vars | test.metadata if labeller.wanted and test.metadata else test.vars
    return digest, labeller.label(description.strip()[:200] or digest, metadata)


def value_name(metric: str) -> str:
    return f"metric.{metric}" if metric in ("pass", "score") else metric


def values_of(result: TestResult, assertions: list[Assertion]) -> tuple[Values, str | None]:
    grading = result.grading_result
    # `error` is also set when an assertion fails, so it decides only where there is no failureReason.
    if result.failure_reason == PROVIDER_ERROR or (
        result.failure_reason is None and result.error and not grading
    ):
        status = HTTP_STATUS.match(result.error or "")
        unknown = UNKNOWN | dict.fromkeys(map(value_name, metrics_of(assertions)))
        return unknown, f"the provider answered HTTP {status[1]}" if status else "the test ended in an error"
    if not assertions and (
        not grading or grading.reason == "No assertions" or grading.component_results == []
    ):
        return UNKNOWN, "the test has no assertion"
    named = {value_name(name): finite(value) for name, value in (result.named_scores or {}).items()}
    if grading and judge_failed(grading):
        return UNKNOWN | named | dict.fromkeys(map(value_name, misjudged(grading))), "the judge failed"
    return {"pass": float(result.success), "score": finite(result.score), **named}, None


def metrics_of(assertions: list[Assertion]) -> Iterator[str]:
    for assertion in assertions:
        if assertion.metric and "{{" not in assertion.metric:
            yield assertion.metric
        yield from metrics_of(assertion.members)


def judge_failed(grading: Grading) -> bool:
    if grading.metadata and grading.metadata.get("graderError"):
        return True
    return grading.component_results is not None and any(map(judge_failed, grading.component_results))


def misjudged(grading: Grading) -> Iterator[str]:
    """The named metrics that a failed judge had a part in."""
    for part in filter(judge_failed, grading.component_results or []):
        group = (part.metadata or {}).get("assertionSet")
        metric = group.get("metric") if isinstance(group, dict) else part.assertion and part.assertion.metric
        if isinstance(metric, str):
            yield metric
        yield from misjudged(part)


def texts_of(result: TestResult) -> Said:
    """A prompt of several messages is recorded as JSON text."""
    prompt = result.prompt.raw
    with suppress(ValueError, TypeError):
        prompt = msgspec.json.decode(prompt, type=list[dict[str, Any]])
    return said(prompt=prompt, reply=result.response and result.response.output)


def cost(result: TestResult) -> dict[str, float]:
    tokens = (result.response and result.response.token_usage) or Tokens()
    spent = {
        "input_tokens": finite(tokens.prompt),
        "output_tokens": finite(tokens.completion),
        "usd": finite(result.cost) or None,  # 0 stands for a price that is not known
        "seconds": (milliseconds := finite(result.latency_ms)) and milliseconds / 1000,
    }
    return {name: amount for name, amount in spent.items() if amount is not None}
