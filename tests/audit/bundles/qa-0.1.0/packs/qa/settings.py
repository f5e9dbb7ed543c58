"""The pack's parameters. ts-validate has checked their names and types; their meaning is checked here."""

from dataclasses import dataclass, field
from pathlib import Path

from common import Fatal, Json

LEAST = {
    "max_items": 1,
    "max_tokens": 1,
    "concurrency": 1,
    "retries": 0,
    "request_timeout_s": 0.001,
    "tolerance": 0,
}
MOST = {"concurrency": 256, "retries": 100, "request_timeout_s": 86_400}
ONLY_FOR = {
    "choices": "choice",
    "tolerance": "number",
    "rubric": "judge",
    "kind": "manifest",
    "kind_schemas": "manifest",
    "capabilities": "manifest",
}
NEEDS = {"regex": "pattern", "matches": "pattern", "judge": "rubric", "manifest": "kind"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """manifest.yaml describes each field, but for the first five, which ts-run supplies."""

    input_dir: Path
    seed: int
    replicate: int
    shard: int = 0
    shards: int = 1

    data: str | None = None
    target_column: str = "target"
    id_column: str | None = None
    strata_columns: list[str] = field(default_factory=list)
    cluster_column: str | None = None
    max_items: int | None = None

    prompt: str
    system_prompt: str | None = None
    turns: list[Json] = field(default_factory=list)
    turns_column: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    concurrency: int = 8
    retries: int = 5
    request_timeout_s: float = 300

    scorer: str = "exact"
    pattern: str | None = None
    case_sensitive: bool = False
    choices: list[object] | None = None
    tolerance: float | None = None
    rubric: str | None = None
    kind: str | None = None
    kind_schemas: dict[str, str] | None = None
    capabilities: list[str] | None = None
    rescore: str | None = None
    rescore_pack: str | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name, value in given.items():
            if name in LEAST and value < LEAST[name]:
                raise Fatal(f"{name} must be at least {LEAST[name]}, not {value}")
            if name in MOST and value > MOST[name]:
                raise Fatal(f"{name} must be at most {MOST[name]}, not {value}")
            # Ignoring it would give a figure, but not the one that the plan's author meant.
            if ONLY_FOR.get(name, self.scorer) != self.scorer:
                raise Fatal(f"{name} is for the scorer {ONLY_FOR[name]}, but the scorer is {self.scorer}")
        if self.scorer in NEEDS and not given.get(NEEDS[self.scorer]):
            raise Fatal(f"the scorer {self.scorer} needs the parameter {NEEDS[self.scorer]}")
        if self.rescore_pack and not self.rescore:
            raise Fatal("rescore_pack needs rescore, which names the input that is the earlier run")
        if not all(isinstance(name, str) for name in self.strata_columns):
            raise Fatal("strata_columns must be a list of column names; put a number in quotes")

    def input(self, name: object, parameter: str) -> Path:
        if not isinstance(name, str) or not (self.input_dir / name).exists():
            known = ", ".join(self._inputs()) or "none"
            raise Fatal(f"{parameter}: the pack has no input named {name!r}; its inputs are: {known}")
        return self.input_dir / name

    def data_set(self) -> Path:
        if self.data:
            return self.input(self.data, "data")
        taken = [self.rescore, *(self.kind_schemas or {}).values()]
        left = [name for name in self._inputs() if name not in taken]
        if not left:
            raise Fatal("there is no data set; give the pack `inputs: {data.jsonl: PATH}` in the plan")
        if len(left) > 1:
            raise Fatal(f"say with the parameter data which input is the data set: {', '.join(left)}")
        return self.input_dir / left[0]

    def _inputs(self) -> list[str]:
        return sorted(path.name for path in self.input_dir.glob("*"))
