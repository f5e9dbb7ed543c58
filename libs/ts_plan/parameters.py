"""A pack's parameters, typed by its manifest."""

from typing import Any

from ts_core.problems import Problem, nearest, suggestion
from ts_format.records.manifest import Manifest, Parameter
from ts_format.records.plan import Plan
from ts_plan import yamlfile
from ts_plan.yamlfile import FAULT, Document
from ts_plan.yamltree import Node

TYPES: dict[str, type] = {
    **dict.fromkeys(("string", "str"), str),
    **dict.fromkeys(("integer", "int"), int),
    **dict.fromkeys(("number", "float"), float),
    **dict.fromkeys(("boolean", "bool"), bool),
    **dict.fromkeys(("array", "list"), list),
    **dict.fromkeys(("object", "dict"), dict),
}
WANTED = {**yamlfile.WANTED, list: "a list", dict: "a mapping"}
SET_BY_THE_RUN = ("seed", "replicate", "shard", "shards")


def typed(plan: Document[Plan], index: int, manifest: Manifest) -> tuple[dict[str, Any], list[Problem]]:
    """The parameters of the plan's pack at `index`, and the problems with them."""
    pack = plan.value.packs[index]
    declared = {parameter.name: parameter for parameter in manifest.input_schema}
    values: dict[str, Any] = {}
    problems = []

    def fault(code: str, message: str, *steps: str) -> None:
        problems.append(plan.problem(code, f"{pack.id}: {message}", "packs", index, "params", *steps))

    for name, value in pack.params.items():
        if name in SET_BY_THE_RUN or (name == "part" and manifest.parts):
            fault("reserved_parameter", f"ts-run sets the parameter {name!r}; take it out of params", name)
        elif name not in declared:
            close = nearest(name, declared)
            hint = f"; did you mean {close!r}?" if close else ""
            fault("unknown_parameter", f"pack does not accept parameter {name!r}{hint}", name)
        elif value is not None:
            node = plan.node("packs", index, "params", name)
            values[name] = _convert(node, declared[name], value)
            allowed = declared[name].values
            if values[name] is FAULT:
                del values[name]
                wanted = WANTED[TYPES[declared[name].type.lower()]]
                fault(
                    "wrong_type", f"parameter {name!r} must be {wanted}, not {yamlfile.describe(node)}", name
                )
            elif allowed is not None and node.value not in allowed:
                del values[name]
                hint = suggestion(str(value), allowed)
                fault("wrong_value", f"parameter {name!r} cannot be {yamlfile.describe(node)}{hint}", name)
    for name, parameter in declared.items():
        if parameter.required and pack.params.get(name) is None and name not in SET_BY_THE_RUN:
            fault("missing_parameter", f"pack needs the parameter {name!r}")
    return values, problems


def _convert(node: Node, parameter: Parameter, free_form: Any) -> Any:
    kind = TYPES.get(parameter.type.lower())
    if kind is None:
        return free_form
    if kind in (list, dict):
        return free_form if isinstance(free_form, kind) else FAULT
    return yamlfile.scalar(node, kind)
