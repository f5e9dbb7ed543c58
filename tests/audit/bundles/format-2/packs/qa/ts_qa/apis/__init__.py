"""One module for each API. Nothing outside this folder knows a provider."""

from importlib import import_module

from ts_qa.apis.base import Api

CLASSES = {
    "openai": "ChatCompletions",
    "responses": "Responses",
    "anthropic": "Messages",
    "gemini": "GenerateContent",
    "http": "JsonService",
    "python": "PythonFunction",
}


def load(name: str) -> type[Api]:
    """Only the modules that a plan uses are imported."""
    found: type[Api] = getattr(import_module(f"ts_qa.apis.{name}"), CLASSES[name])
    return found
