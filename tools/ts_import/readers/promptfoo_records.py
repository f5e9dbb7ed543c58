"""The parts of promptfoo's results that are read."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

Number = float | str | None


class Camel(Struct, rename="camel", gc=False):
    pass


class Assertion(Camel):
    type: str | None = None
    value: Any = None
    threshold: Any = None
    metric: str | None = None
    members: list["Assertion"] = field(name="assert", default=[])


class TestOptions(Camel):
    prefix: Any = None
    suffix: Any = None
    transform_vars: Any = None


class Test(Camel):
    """What makes a test the one it is. Providers are left out, since their settings may hold keys."""

    description: Any = None
    vars: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    assertions: list[Assertion] | None = field(name="assert", default=None)
    options: TestOptions | None = None
    provider_output: Any = None


class Grading(Camel):
    reason: Any = None
    assertion: Assertion | None = None
    metadata: dict[str, Any] | None = None
    component_results: list["Grading"] | None = None
    named_score_weights: dict[str, float] | None = None


class Named(Camel):
    id: str = ""
    label: str | None = None
    display: str | None = None
    raw: Any = None


class Tokens(Camel):
    prompt: Number = None
    completion: Number = None


class Response(Camel):
    output: Any = None
    token_usage: Tokens | None = None


class TestResult(Camel):
    """Results of early 2024 have no indexes, and only the `vars` of their test."""

    success: bool
    provider: Named = field(default_factory=Named)
    prompt: Named = field(default_factory=Named)
    test_idx: int | None = None
    prompt_idx: int | None = None
    test_case: Test | None = None
    vars: dict[str, Any] | None = None
    prompt_id: str = ""
    score: Number = None
    named_scores: dict[str, Number] | None = None
    failure_reason: int | None = None
    error: str | None = None
    grading_result: Grading | None = None
    response: Response | None = None
    latency_ms: Number = None
    cost: Number = None


class Totals(Camel):
    named_scores: dict[str, Any] = {}
    test_pass_count: int = 0
    test_fail_count: int = 0
    test_error_count: int = 0


class Column(Camel):
    metrics: Totals = field(default_factory=Totals)


class About(Camel):
    promptfoo_version: str | None = None


class Stats(Camel):
    duration_ms: float | None = None


class RuntimeOptions(Camel):
    repeat: Annotated[int, Meta(ge=1)] = 1


class Config(Camel):
    tests: Any = None


class Summary(Camel):
    """What a .json file has beside its results."""

    prompts: list[Column] = []
    stats: Stats | None = None
    metadata: About | None = None
    config: Config | None = None
    runtime_options: RuntimeOptions | None = None
