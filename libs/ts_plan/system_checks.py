"""Faults within a plan's systems."""

import re
from collections.abc import Iterator

from ts_core.problems import Problem
from ts_format.records.plan import Plan
from ts_plan import credentials, egress
from ts_plan.pack_checks import PackEntry
from ts_plan.yamlfile import Document

HEADER_NAME = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"  # RFC 9110, 5.6.2
SET_BY_THE_CLIENT = ("connection", "content-length", "host", "transfer-encoding")
MISPLACED = {
    r"(max)?(rp[smh]|qps|tpm|(requests|tokens)per(second|minute|hour))(limit)?|ratelimit|delay": (
        "limit the rate with `requests_per_minute`, beside the system's `params`"
    ),
    r"(max|total)(cost|budget|spend|usd)(usd)?|budget(usd)?|(cost|spend|budget)(limit|cap)": (
        "limit the cost with `ts-run --budget usd=20`, and give the system a `price`"
    ),
    r"(extra|default|http|custom|additional|request)?headers?|organization": (
        "write `headers` beside the system's `params`, not inside"
    ),
    r"price|pricing|cost|(input|output)costpertoken": "write `price: {input, output}` beside `params`",
    r"(extra|default)query|queryparams|apiversion": "write it in the query of base_url",
    r"extrabody|modelkwargs": "write its fields directly under `params`",
    r"api(base|url|baseurl|host)|baseurl|endpoint|azureendpoint": "the address is `base_url`",
    r"apikey(env|envar|envvar|name)?|secrets?": "name the variable in `secrets`, beside `params`",
    r"api|answersas|egress|witness(url)?": "write it beside the system's `params`, not inside",
    r"(request)?timeout(s|ms|seconds)?": "set `request_timeout_s` in the pack's params",
    r"(max|num)?retries": "set `retries` in the pack's params",
    r"(max|num)?(concurrency|concurrent(requests)?|connections|parallelrequests)": (
        "set `concurrency` in the pack's params"
    ),
    r"systemprompt": "set `system_prompt` in the pack's params",
}
"""What other tools take beside a request's fields, in lower case and without separators."""


def check(plan: Document[Plan]) -> Iterator[Problem]:
    for name, system in plan.value.systems.items():
        if not system:
            continue
        faults: list[tuple[str, str, str, str | int]] = []
        seen = set()
        for header, value in system.headers.items():
            if not re.fullmatch(HEADER_NAME, header):
                faults.append(("bad_header", "a header's name has no space or colon", "headers", header))
            elif header.lower() in SET_BY_THE_CLIENT:
                faults.append(("bad_header", f"the header {header!r} cannot be set", "headers", header))
            elif header.lower() in seen:
                faults.append(("bad_header", f"the header {header!r} is given twice", "headers", header))
            elif value and not (value.isascii() and value.isprintable()):
                faults.append(("bad_header", f"{header!r} must be one line of ASCII", "headers", header))
            seen.add(header.lower())
        for index, entry in enumerate(system.egress):
            if entry and not egress.of_entry(entry):
                message = "an entry of egress is a host or host:port, with no scheme, path or *"
                faults.append(("bad_egress", message, "egress", index))
        for code, message, *steps in faults:
            yield plan.problem(code, f"system {name!r}: {message}", "systems", name, *steps)


def misplaced(entry: PackEntry) -> Iterator[tuple[str, str, Problem]]:
    """Role, parameter and problem. qa sends params as fields of the request, where these would do nothing."""
    for role, system in entry.roles().items():
        for key, value in system.params.items():
            if key == "base_url" or (isinstance(value, str) and value.lower() in credentials.PLACEHOLDERS):
                continue
            plain = re.sub("[-_ ]", "", key.lower())
            if remedy := next(
                (each for pattern, each in MISPLACED.items() if re.fullmatch(pattern, plain)), None
            ):
                message = f"{key!r} is no field of a request, so it would do nothing here; {remedy}"
            elif any(f"${{{name}}}" in str(value) for name in system.secrets):
                message = f"{key!r}: {credentials.ONLY_IN_HEADERS}"
            else:
                continue
            yield role, key, entry.system_problem("misplaced_parameter", message, role, "params", key)
