"""Score a model's output as a manifest: did it parse, is it valid, and what is wrong with it.

Packs take a copy of this package, so it imports only the standard library, msgspec, jsonschema_rs
and `ts_core.data`.
"""

from ts_manifest.protocol import Engine, Options, Request, score
from ts_manifest.result import CallerError, Fault, Result, row_values
from ts_manifest.scorer import Scorer

__all__ = ["CallerError", "Engine", "Fault", "Options", "Request", "Result", "Scorer", "row_values", "score"]
