"""A check, as a plan writes it. docs/reference/qa-checks.md describes each parameter."""

from typing import Annotated, Any

from msgspec import Meta, Struct


class Check(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """None means that the plan does not give the parameter, so that one given in vain can be refused."""

    scorer: str | None = None
    higher_is_better: bool | None = None

    target_column: str | None = None
    target_pattern: str | None = None
    target_index_from: Annotated[int, Meta(ge=0, le=1)] | None = None

    pattern: str | None = None
    case_sensitive: bool | None = None
    choices: list[Any] | None = None
    tolerance: Annotated[float, Meta(ge=0)] | None = None
    fields: list[str] | None = None
    rubric: str | None = None
    show_images: bool | None = None
    scale: tuple[float, float] | None = None
    call: str | None = None
    columns: list[str] | None = None
    kind: str | None = None
    kind_schemas: dict[str, str] | None = None
    capabilities: list[str] | None = None

    def given(self) -> list[str]:
        return [name for name in self.__struct_fields__ if getattr(self, name) is not None]
