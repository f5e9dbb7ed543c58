"""Faults within one pack manifest."""

from collections.abc import Callable, Iterator

from ts_core.problems import Problem, nearest, refuse_any, suggestion
from ts_format.records.manifest import Declaration, Manifest
from ts_format.records.plan import PlanPack
from ts_plan import egress, parameters, yamlfile
from ts_plan.yamlfile import Document


def parse(data: bytes, name: str) -> Manifest:
    document = yamlfile.parse(data, name, Manifest)
    declared = check_declarations(document.value, document.problem)
    refuse_any([*_repeats(document), *_types(document), *declared, *_reports(document), *_egress(document)])
    return document.value


def check_declarations(owner: Manifest | PlanPack, problem: Callable[..., Problem]) -> Iterator[Problem]:
    """The outcomes and scores of a manifest, or those that a plan adds to one."""
    seen = set()
    for field in ("outcomes", "scores"):
        for index, entry in enumerate(getattr(owner, field)):
            if not entry:
                continue
            value = entry if isinstance(entry, Declaration) else Declaration(name=entry)
            if value.name in seen:
                yield problem("repeated_name", f"{value.name!r} is declared twice", field, index)
            seen.add(value.name)
            if field == "outcomes" and (value.min not in (None, 0) or value.max not in (None, 1)):
                message = f"{value.name!r}: an outcome is true or false; declare a range under scores"
                yield problem("bad_range", message, field, index)
            elif value.min is not None and value.max is not None and value.min >= value.max:
                yield problem("bad_range", f"{value.name!r}: min must be below max", field, index)


def _repeats(document: Document[Manifest]) -> Iterator[Problem]:
    for field in ("input_systems", "input_schema", "strata"):
        seen = set()
        for index, entry in enumerate(getattr(document.value, field)):
            if entry.name in seen:
                yield document.problem("repeated_name", f"{entry.name!r} is declared twice", field, index)
            seen.add(entry.name)


def _types(document: Document[Manifest]) -> Iterator[Problem]:
    for index, parameter in enumerate(document.value.input_schema):
        word = parameter.type.lower()
        if word not in parameters.TYPES and word.isalpha() and (close := nearest(word, parameters.TYPES)):
            message = f"unknown type {parameter.type!r}; did you mean {close!r}?"
            yield document.problem("wrong_value", message, "input_schema", index, "type")


def _reports(document: Document[Manifest]) -> Iterator[Problem]:
    manifest = document.value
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
