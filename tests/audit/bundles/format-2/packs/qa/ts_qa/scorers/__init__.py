"""The scorers: one module each, whose class `Scorer` extends the one in base.py."""

from importlib import import_module

from ts_qa.scorers import base

# A module is imported only when a plan uses it.
MODULES = {
    "exact": "exact",
    "regex": "pattern",
    "choice": "choice",
    "includes": "includes",
    "matches": "matches",
    "number": "number",
    "json": "json_fields",
    "tool_call": "tool_call",
    "judge": "judge",
    "python": "python",
    "manifest": "manifest",
}


def load(name: str) -> type[base.Scorer]:
    scorer: type[base.Scorer] = import_module(f"{__name__}.{MODULES[name]}").Scorer
    return scorer
