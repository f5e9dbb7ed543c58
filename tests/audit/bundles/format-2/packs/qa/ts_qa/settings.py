"""The pack's parameters. packs/qa/manifest.yaml describes each of them."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ts_format.parts import Part
from ts_qa.check import Check
from ts_qa.values import Json, Mistake

Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0.001, le=86_400)]
Ending = Literal["complete", "cut_off", "blocked", "retry", "missing"]
EARLIER_RUNS = ("rescore", "reuse")
CALL = r"(\w+(?:\.\w+)*):\w+(?:\.\w+)*"
"""A module, and a function in it."""


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """ts-run supplies the first five. `check` holds the top-level parameters that describe a check."""

    seed: int = 0
    replicate: int = 0
    shard: int = 0
    shards: int = 1
    part: Part | None = None

    data: str | None = None
    data_part: str | None = None
    columns: list[str] | None = None
    id_column: str | None = None
    strata_columns: list[str] = []
    cluster_column: str | None = None
    choices_column: str | list[str] | None = None
    max_items: Positive | None = None

    prompt: str | None = None
    system_prompt: str | None = None
    turns: list[Any] = []
    turns_column: str | None = None
    images: list[str] = []
    tools: list[Any] = []
    tools_column: str | None = None
    follow_ups: list[str] = []
    follow_ups_column: str | None = None

    temperature: int | float | None = None
    max_tokens: Positive | None = None
    finish_reasons: dict[str, Ending] = {}
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 8
    retries: Annotated[int, Meta(ge=0, le=100)] = 5
    request_timeout_s: Seconds = 300

    check: Check = Check()
    checks: dict[str, Check] | None = None
    check_timeout_s: Seconds = 30
    labels: bool = True

    rescore: str | None = None
    rescore_pack: str | None = None
    reuse: str | None = None
    reuse_pack: str | None = None

    @property
    def earlier_run(self) -> str | None:
        return self.rescore or self.reuse

    @property
    def every_check(self) -> list[Check]:
        """Those under `checks`, or else the one that the top-level parameters describe."""
        return list(self.checks.values()) if self.checks else [self.check]

    def named_inputs(self) -> set[str]:
        """The inputs that a parameter names, none of which is the data set."""
        names = {self.rescore, self.reuse, *(image.split("/")[0] for image in self.images)}
        for check in (self.check, *(self.checks or {}).values()):
            names |= {*(check.kind_schemas or {}).values(), *inputs_of_call(check.call or "")}
        return {name for name in names if name}


def inputs_of_call(call: str) -> list[str]:
    """The names that the input may have which holds `module:function`."""
    module = re.split("[.:]", call)[0]
    return [f"{module}.py", module] if module else []


def without_earlier_runs(params: Json) -> Json:
    return {name: value for name, value in params.items() if name.removesuffix("_pack") not in EARLIER_RUNS}


def read_settings(params: Json) -> Settings:
    own = set(Settings.__struct_fields__) - {"check"}
    given = {name: value for name, value in params.items() if value is not None}
    fields = {name: value for name, value in given.items() if name in own}
    fields["check"] = _convert({name: value for name, value in given.items() if name not in own}, Check)
    if isinstance(checks := fields.get("checks"), dict):
        fields["checks"] = {name: _convert(check, Check, "checks", name) for name, check in checks.items()}
    settings: Settings = _convert(fields, Settings)
    if settings.rescore and settings.reuse:
        raise Mistake("give rescore or reuse, not both: only reuse asks for what the run lacks", "reuse")
    for name in EARLIER_RUNS:
        if f"{name}_pack" in given and name not in given:
            raise Mistake(f"{name}_pack needs {name}, the input that is the earlier run", f"{name}_pack")
    return settings


def _convert(value: object, record: type[Struct], *key: str) -> Any:
    try:
        return msgspec.convert(value, record)
    except msgspec.ValidationError as error:
        message, _, place = str(error).partition(" - at `")
        if unknown := re.fullmatch("Object contains unknown field `(.*)`", message):
            raise Mistake(f"there is no parameter {unknown[1]!r}", *key, unknown[1]) from None
        path = (*key, *re.findall(r"\$\.(\w+)", place))
        if limit := re.fullmatch(r"Expected `\w+` ([<>])= (\S+?)(\.0)?", message):
            message = f"must be at {'least' if limit[1] == '>' else 'most'} {limit[2]}"
            raise Mistake(f"{'.'.join(path)} {message}", *path) from None
        raise Mistake(f"{'.'.join(path) or 'params'}: {message[0].lower()}{message[1:]}", *path) from None
