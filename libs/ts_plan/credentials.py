"""Credentials typed into a plan, which the lock would carry into every bundle. No message repeats one."""

import re
from collections.abc import Iterator
from typing import Any

from ts_core.problems import Problem
from ts_format.records.plan import Plan
from ts_plan.yamlfile import Document, Step

# Compiled on first use, since most plans have little text to search.
SECRET_NAME = (
    r"(^|_)(api_?key|(access|secret|private|subscription|client|license)_key|secret|passw(or)?d|passphrase"
    r"|authorization|credentials?|cookie|(api|access|auth|bearer|refresh|session|hf|github)_token)$"
    r"|^(token|auth|bearer|pwd)$"
)
SECRET_VALUE = (
    r"\b(sk-[\w-]{20,}|(hf|gsk|ghp|gho|r8)_[A-Za-z0-9]{24,}|github_pat_\w{30,}|xai-[A-Za-z0-9]{30,}"
    r"|AIza[\w-]{35}|A[KS]IA[A-Z0-9]{16}\b|xox[abp]-[\w-]{20,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\."
    r"|Bearer (?=\S*\d)[\w.~+/-]{16,})|-----BEGIN [A-Z ]*PRIVATE KEY"
)
URL_USER = r"://[^/\s?#@]{1,512}@"
URL_PARAMETER = r"[?&]([\w.-]{1,64})=[^&\s]"
PLACEHOLDERS = {"", "empty", "none", "dummy", "unused", "not-needed", "ollama", "lm-studio"}
SET_BY_THE_RUN = ("PATH", "HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
REMEDY = "put it in an environment variable and name that under the system, as in `secrets: [MY_API_KEY]`"


def check(plan: Document[Plan]) -> Iterator[Problem]:
    for name, system in plan.value.systems.items():
        if system:
            yield from _typed_in(plan, system.params, ("systems", name, "params"))
            for index, variable in enumerate(system.secrets):
                if variable and (fault := _variable_fault(variable)):
                    yield plan.problem(
                        "bad_secret", f"system {name!r}: {fault}", "systems", name, "secrets", index
                    )
    for index, pack in enumerate(plan.value.packs):
        if pack:
            yield from _typed_in(plan, pack.params, ("packs", index, "params"))


def _variable_fault(variable: str) -> str | None:
    if not (variable.isascii() and variable.isidentifier()) or re.search(SECRET_VALUE, variable):
        return "`secrets` lists the bare names of environment variables, such as MY_API_KEY, never a value"
    if variable.upper() in SET_BY_THE_RUN or variable.startswith("TS_"):
        return f"ts-run sets {variable} for the pack; give the secret another name"
    return None


def _typed_in(plan: Document[Plan], value: Any, steps: tuple[Step, ...]) -> Iterator[Problem]:
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _typed_in(plan, child, (*steps, step))
    elif value is not None and not isinstance(value, bool):
        key = next(step for step in reversed(steps) if isinstance(step, str))
        if _is_credential(key, str(value), of_system=steps[0] == "systems"):
            yield plan.problem("credential", f"{key!r} holds a credential; {REMEDY}", *steps)


def _is_credential(key: str, text: str, *, of_system: bool) -> bool:
    # A bare `key` of a pack is usually a column; of a system it is the API key.
    if (_is_secret_name(key) or (of_system and key.lower() == "key")) and text.lower() not in PLACEHOLDERS:
        return True
    if len(text) >= 20 and re.search(SECRET_VALUE, text, re.ASCII):
        return True
    if "://" not in text:
        return False
    return bool(re.search(URL_USER, text)) or any(
        name.lower() in ("key", "sig", "signature", "x-amz-signature") or _is_secret_name(name)
        for name in re.findall(URL_PARAMETER, text)
    )


def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
    return bool(re.search(SECRET_NAME, words))
