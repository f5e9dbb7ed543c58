"""Credentials typed into a plan, which the lock would carry into every bundle. No message repeats one."""

import re
from collections.abc import Iterator
from typing import Any

from ts_core.problems import Problem, suggestion
from ts_core.secrets import REFERENCE
from ts_format.records.plan import Plan, System
from ts_format.witness import TOKEN_VARIABLE
from ts_plan.yamlfile import Document, Step

# Compiled on first use, since most plans have little text to search.
SECRET_NAME = (
    r"(^|_)(api_?key|(access|secret|private|subscription|client|license)_key|secret|passw(or)?d|passphrase"
    r"|authorization|credentials?|cookie|(api|access|auth|bearer|refresh|session|hf|github)_token)$"
    r"|^(token|auth|bearer|pwd)$"
)
SECRET_FIELD = (
    r"(key|token|auth|signature|jwt)$|^(code|sig|sas|pass|pw|appid)$"
    r"|(^|_)(gateway|proxy|access|authentication|pass(code)?|pin|session|ticket|secret)(_code)?$"
)
"""Further names that mean a secret in a header or a query, and not elsewhere."""
SIGNED_LINK = r"^(key|sig|(x_amz_)?signature)$"
SECRET_VALUE = (
    r"\b(sk-[\w-]{20,}|(hf|gsk|ghp|gho|r8)_[A-Za-z0-9]{24,}|github_pat_\w{30,}|xai-[A-Za-z0-9]{30,}"
    r"|AIza[\w-]{35}|A[KS]IA[A-Z0-9]{16}\b|xox[abp]-[\w-]{20,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\."
    r"|Bearer (?=\S*\d)[\w.~+/-]{16,})|-----BEGIN [A-Z ]*PRIVATE KEY"
)
PUBLIC_FIELD = (
    r"(^|_)(accept|agent|beta|deployment|encoding|format|language|model|organization|project|provider|referer"
    r"|region|title|type|version|alt)(_id)?$"
)
"""Headers and query parameters that describe a request and open nothing."""
RANDOM_LOOKING = r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-"
MIXED_WORD = r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{6})[A-Za-z0-9]*\d[A-Za-z]+\d|^(?i:basic|bearer|token) +[^ ]"
"""Too short to look random, but seldom a label: digits among letters, or what follows a scheme's name."""
FIELDS_PARAMETER = r"(^|_)(headers?|query_params|(extra|default)_query)$"
URL_USER = r"://[^/\s?#@]{1,512}@"
URL_PARAMETER = r"[?&]([\w.-]{1,64})=([^&\s#]+)"
PLACEHOLDERS = {"", "empty", "none", "dummy", "unused", "not-needed", "ollama", "lm-studio"}
SET_BY_THE_RUN = ("PATH", "HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
ONLY_IN_HEADERS = "a secret is put in place of ${NAME} only in a system's `headers` and base_url"
REMEDY = "put it in an environment variable and name that under the system, as in `secrets: [MY_API_KEY]`"


def check(plan: Document[Plan]) -> Iterator[Problem]:
    for name, system in plan.value.systems.items():
        if system:
            yield from _typed_in(plan, system.params, ("systems", name, "params"))
            yield from _typed_in(plan, system.headers, ("systems", name, "headers"))
            for message, *steps in variable_faults(system):
                yield plan.problem("bad_secret", f"system {name!r}: {message}", "systems", name, *steps)
    for index, pack in enumerate(plan.value.packs):
        if pack:
            yield from _typed_in(plan, pack.params, ("packs", index, "params"))


def variable_faults(system: System) -> Iterator[tuple[Step, ...]]:
    """A message, and then its place within the system."""
    names = []
    for index, variable in enumerate(system.secrets):
        if not variable:
            continue
        if not is_variable(variable):
            rule = "the bare names of environment variables, such as MY_API_KEY, never a value"
            yield f"`secrets` lists {rule}", "secrets", index
        elif variable == TOKEN_VARIABLE:
            if not system.witness:
                yield (
                    f"{variable} is the token of a witness, and the system has no `witness`",
                    "secrets",
                    index,
                )
        elif variable.upper() in SET_BY_THE_RUN or variable.startswith("TS_"):
            yield f"ts-run sets {variable} for the pack; give the secret another name", "secrets", index
        else:
            names.append(variable)
    texts = {("headers", name): value for name, value in system.headers.items()}
    for place, text in (texts | {("params", "base_url"): str(system.params.get("base_url"))}).items():
        for used in REFERENCE.findall(text or ""):
            if not is_variable(used):
                yield "${...} holds the name of one of `secrets`, never a value", *place
            elif used not in system.secrets:
                yield f"${{{used}}} is not one of its `secrets`{suggestion(used, names)}", *place


def is_variable(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not re.search(SECRET_VALUE, name)


def _typed_in(plan: Document[Plan], value: Any, steps: tuple[Step, ...]) -> Iterator[Problem]:
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _typed_in(plan, child, (*steps, step))
    elif value is not None and not isinstance(value, bool) and (fault := fault_of(str(value), steps)):
        yield plan.problem("credential", fault, *steps)


def fault_of(text: str, steps: tuple[Step, ...]) -> str | None:
    *_, parent, key = (step for step in steps if isinstance(step, str))
    of_system = steps[0] == "systems"
    if "://" in text:
        if re.search(URL_USER, text):
            return f"{key!r} holds a credential; {REMEDY}"
        for name, value in re.findall(URL_PARAMETER, text):
            # In a link within a prompt, a `code` or a long id is seldom a key.
            plainly = re.search(SECRET_NAME, _words(name)) or re.search(SIGNED_LINK, _words(name))
            if (plainly or " " not in text) and _is_secret_field(name, value, by_look=of_system):
                use = f"then write `{name}=${{MY_API_KEY}}` in base_url"
                return f"{key!r} holds a credential in its query; {REMEDY}, {use}"
    well_known = len(text) >= 20 and re.search(SECRET_VALUE, text, re.ASCII)
    if steps[2] == "headers":
        if well_known or _is_secret_field(key, text, by_look=True):
            return f"the header {key!r} holds a credential; {REMEDY}, then write ${{MY_API_KEY}} in its place"
        return None
    if of_system and len(steps) > 4 and _is_unknown_field(parent, key) and not _is_harmless(text):
        use = 'then write "${MY_API_KEY}" under the system\'s `headers` or in the query of its base_url'
        return f"{key!r} under {parent!r} may hold a credential; {REMEDY}, {use}"
    # A bare `key` of a pack is usually a column; of a system it is the API key.
    named = re.search(SECRET_NAME, _words(key)) or (of_system and key.lower() == "key")
    if well_known or (named and text.lower() not in PLACEHOLDERS):
        if REFERENCE.search(text):
            return f"{key!r}: {ONLY_IN_HEADERS}"
        return f"{key!r} holds a credential; {REMEDY}"
    return None


def _is_unknown_field(parent: str, name: str) -> bool:
    """Settings copied from an SDK's `extra_headers` and the like are mostly a gateway's key."""
    return bool(re.search(FIELDS_PARAMETER, _words(parent))) and not re.search(PUBLIC_FIELD, _words(name))


def _is_secret_field(name: str, value: str, *, by_look: bool) -> bool:
    words = _words(name)
    if re.search(SECRET_NAME, words) or re.search(SECRET_FIELD, words):
        return not _is_harmless(value)
    typed = REFERENCE.sub(" ", value)
    looks = f"{RANDOM_LOOKING}|{MIXED_WORD}"
    return by_look and not re.search(PUBLIC_FIELD, words) and bool(re.search(looks, typed))


def _is_harmless(text: str) -> bool:
    """A well-known stand-in for a key, or a reference to a secret with nothing like a key beside it."""
    if REFERENCE.search(text):
        return not re.search(RANDOM_LOOKING, REFERENCE.sub(" ", text))
    return text.lower().removeprefix("bearer ") in PLACEHOLDERS


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
