"""Faults within one pack manifest."""

from collections.abc import Iterator

from ts_core.problems import Problem, nearest, refuse_any, suggestion
from ts_format.records.manifest import Declaration, Manifest
from ts_plan import egress, parameters, yamlfile
from ts_plan.yamlfile import Document


def parse(data: bytes, name: str) -> Manifest:
    document = yamlfile.parse(data, name, Manifest)
    refuse_any([*_repeats(document), *_types(document), *_metrics(document), *_egress(document)])
    return document.value


def _repeats(document: Document[Manifest]) -> Iterator[Problem]:
    for fields in (["input_systems"], ["input_schema"], ["strata"], ["outcomes", "scores"]):
        seen = set()
        for field in fields:
            for index, entry in enumerate(getattr(document.value, field)):
                name = entry if isinstance(entry, str) else entry.name
                if name in seen:
                    yield document.problem("repeated_name", f"{name!r} is declared twice", field, index)
                seen.add(name)


def _types(document: Document[Manifest]) -> Iterator[Problem]:
    for index, parameter in enumerate(document.value.input_schema):
        word = parameter.type.lower()
        if word not in parameters.TYPES and word.isalpha() and (close := nearest(word, parameters.TYPES)):
            message = f"unknown type {parameter.type!r}; did you mean {close!r}?"
            yield document.problem("wrong_value", message, "input_schema", index, "type")


def _metrics(document: Document[Manifest]) -> Iterator[Problem]:
    manifest = document.value
    for index, score in enumerate(manifest.scores):
        if (
            isinstance(score, Declaration)
            and score.min is not None
            and score.max is not None
            and score.min >= score.max
        ):
            yield document.problem("bad_range", f"{score.name!r}: min must be below max", "scores", index)
    for index, outcome in enumerate(manifest.outcomes):
        if isinstance(outcome, Declaration) and (
            outcome.min not in (None, 0) or outcome.max not in (None, 1)
        ):
            message = f"{outcome.name!r}: an outcome is true or false; declare a range under scores"
            yield document.problem("bad_range", message, "outcomes", index)
    outcomes = manifest.declared_outcomes()
    if manifest.calibrates and outcomes and manifest.calibrates not in outcomes:
        message = f"calibrates {manifest.calibrates!r}, which is not an outcome"
        yield document.problem(
            "unknown_metric", message + suggestion(manifest.calibrates, outcomes), "calibrates"
        )
    if manifest.shards and not manifest.emits_items:
        yield document.problem("wrong_value", "a summary-only pack cannot be sharded", "shards")


def _egress(document: Document[Manifest]) -> Iterator[Problem]:
    roles = [role.name for role in document.value.input_systems]
    for index, entry in enumerate(document.value.network.egress):
        wanted = egress.placeholder(entry)
        if wanted and wanted[0] not in roles:
            message = f"{wanted[0]!r} is not one of input_systems{suggestion(wanted[0], roles)}"
        elif not wanted and not egress.of_entry(entry):
            message = f'{entry!r} must be a host, host:port or "{{ROLE.base_url}}", with no scheme, path or *'
        else:
            continue
        yield document.problem("bad_egress", message, "network", "egress", index)
