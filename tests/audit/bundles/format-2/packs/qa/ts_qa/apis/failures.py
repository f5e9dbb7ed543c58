"""What to do about a failure. Gateways pass a provider's codes on under any API, so there is one table.

Only a code, or the start of a message, is trusted: the rest of a message may quote the item.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ts_qa.values import dig, objects

Action = Literal["retry", "missing", "blocked", "suspect", "stop"]
"""`missing` gives up on the item, and `blocked` scores it as a refusal. `stop` ends the unit, since no item
could succeed. `suspect` is probably the plan's fault, but may be the item's: it stops a unit only
before its first reply.
"""

BLOCKED_CODES = {
    *("invalid_prompt", "content_policy_violation", "bio_policy", "cyber_policy"),  # OpenAI
    *("content_filter", "ResponsibleAIPolicyViolation"),  # Azure
    *("data_inspection_failed", "DataInspectionFailed"),  # Alibaba
}
BLOCKED_MESSAGES = (
    "Output blocked by content filtering policy",  # Anthropic
    "Content Exists Risk",  # DeepSeek
    "litellm.ContentPolicyViolationError",
    "litellm.BadRequestError: litellm.ContentPolicyViolationError",
)
STOPPING_CODES = {
    *("insufficient_quota", "credit_balance_exhausted", "organization_usage_limit_exceeded"),  # OpenAI
    *(f"{holder}_spend_limit_exceeded" for holder in ("organization", "project", "api_key")),
    *("invalid_api_key", "model_not_found"),
    "DeploymentNotFound",  # Azure
    "budget_exceeded",  # LiteLLM
    "API_KEY_INVALID",  # Gemini
}
STOPPING_MESSAGES = (
    "Your credit balance is too low",  # Anthropic
    "API key not valid",  # Gemini
)
SUSPECT_CODES = {"unsupported_parameter", "unsupported_value"}


class Error(NamedTuple):
    """What a provider says of a failure. `codes` are its names for it, the most exact first."""

    status: int
    headers: Mapping[str, str]
    codes: list[str]
    message: str
    details: Any


def read_error(status: int, headers: Mapping[str, str], document: Any, words: str) -> Error:
    """Providers agree on `{"error": {...}}`, except that Gemini may wrap it in a list."""
    error = dig(document, "error") or dig(document, 0, "error")
    codes = [code for key in ("code", "type", "status") if isinstance(code := dig(error, key), str)]
    message = error if isinstance(error, str) else dig(error, "message")
    # A gateway that has already sent 200 puts the true status in the body.
    if status == 200 and type(code := dig(error, "code")) is int and 400 <= code < 600:
        status = code
    return Error(status, headers, codes, message if message and isinstance(message, str) else words, error)


def classify(error: Error) -> Action:
    status, details = error.status, objects(dig(error.details, "details"))
    codes = {*error.codes, *(str(detail.get("reason")) for detail in details)}
    codes.add(str(dig(error.details, "innererror", "code")))
    # OpenRouter's moderation lists its reasons, and its other 403s do not.
    moderated = status == 403 and dig(error.details, "metadata", "reasons")
    if codes & BLOCKED_CODES or error.message.startswith(BLOCKED_MESSAGES) or moderated:
        return "blocked"
    if status == 402 and "retry-after" in error.headers:
        return "retry"  # OpenRouter: the credit is held by requests in flight
    quotas = [str(found.get("quotaId")) for detail in details for found in objects(detail.get("violations"))]
    spent_for_today = any("PerDay" in quota for quota in quotas)
    named = codes & STOPPING_CODES or error.message.startswith(STOPPING_MESSAGES) or spent_for_today
    if named or status in (401, 402, 405, 407) or 300 <= status < 400:
        return "stop"
    if status in (403, 404) or codes & SUSPECT_CODES:
        return "suspect"
    if (advice := error.headers.get("x-should-retry")) in ("true", "false"):
        return "retry" if advice == "true" else "missing"
    return "missing" if 400 <= status < 500 and status not in (408, 409, 429) else "retry"


def wait_s(error: Error) -> float | None:
    """Gemini asks for a wait in the body, and not with a header."""
    for detail in objects(dig(error.details, "details")):
        if found := re.fullmatch(r"([0-9]{1,9}(\.[0-9]+)?)s", str(detail.get("retryDelay"))):
            return float(found[1])
    return None
