"""A plan's system as one of Inspect's models."""

from typing import Any

from inspect_ai.model import GenerateConfig, Model, get_model

from ts_core import api_keys
from ts_core.problems import Problem, Refusal, suggestion

# Inspect's provider for each API, its arguments, and the end of a base_url that its client adds itself.
PROVIDERS: dict[str, tuple[str, dict[str, Any], str]] = {
    "openai": ("openai-api/endpoint", {}, ""),
    "responses": ("openai", {"responses_api": True}, ""),
    "anthropic": ("anthropic", {}, "/v1"),
    "gemini": ("google", {}, "/v1beta"),
}
NO_KEY = "none"
"""Inspect's clients do not start without a key, though a local server wants none."""


def of_system(role: str, system: dict[str, Any], retries: int) -> Model:
    api, params = system.get("api", "openai"), dict(system["params"])
    if api not in PROVIDERS:
        raise refusal(role, f"Inspect cannot ask the api {api!r}{suggestion(api, PROVIDERS)}")
    if lacking := [name for name in ("base_url", "model") if not isinstance(params.get(name), str)]:
        raise refusal(role, f"its params need {' and '.join(lacking)}")
    if "?" in params["base_url"]:
        raise refusal(role, "Inspect cannot send a base_url that has a query")
    provider, arguments, ending = PROVIDERS[api]
    base_url, name = params.pop("base_url").rstrip("/").removesuffix(ending), params.pop("model")
    headers = system.get("headers", {})
    key_name = api_keys.key_among(system.get("secrets", []), headers.values())
    settings = {key: params.pop(key) for key in params.keys() & GenerateConfig.model_fields}
    if params and api not in ("openai", "responses"):
        unknown = min(params)
        raise refusal(
            role, f"Inspect has no setting {unknown!r}{suggestion(unknown, GenerateConfig.model_fields)}"
        )
    filled = api_keys.filled(headers)
    if api == "responses":  # whose provider ignores extra_headers
        arguments = arguments | {"default_headers": filled}
    ours = {"max_retries": retries, "extra_body": params or None, "extra_headers": filled or None}
    config = GenerateConfig.model_validate(ours | settings)
    return get_model(
        f"{provider}/{name}",
        base_url=base_url,
        api_key=(key_name and api_keys.value_of(key_name)) or NO_KEY,
        config=config,
        **arguments,
    )


def refusal(role: str, message: str) -> Refusal:
    return Refusal(Problem("bad_system", f"the system in the role {role}: {message}"))
