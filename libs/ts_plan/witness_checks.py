"""Faults in how a plan uses witnesses."""

from collections.abc import Iterator

from ts_core.problems import Problem
from ts_format import witness
from ts_format.records.plan import Plan
from ts_plan import egress
from ts_plan.pack_checks import PackEntry
from ts_plan.yamlfile import Document


def check(plan: Document[Plan]) -> Iterator[Problem]:
    first_user: dict[str, tuple[str, object]] = {}
    for name, system in plan.value.systems.items():
        if not system or not (url := system.witness):
            continue
        upstream = witness.origin(str(system.params.get("base_url")))
        other, its_upstream = first_user.setdefault(url.rstrip("/"), (name, upstream))
        if not (witness.origin(url) and egress.of_url(url)) or not url.isascii() or set(url) & set("?#$ "):
            fault = "`witness` is a plain address, such as https://witness.example.org:8470"
        elif system.api == "python":
            fault = "a Python function makes no request that a witness could see"
        elif witness.origin(url) == upstream:
            fault = "base_url stays the system's true address; only `witness` names the witness"
        elif upstream != its_upstream:
            fault = (
                f"a witness has one upstream, and {other!r} uses this one for another; run a second witness"
            )
        else:
            continue
        yield plan.problem("bad_witness", f"system {name!r}: {fault}", "systems", name, "witness")


def check_other_pack(entry: PackEntry) -> Iterator[Problem]:
    for role, system in entry.roles().items():
        if system.witness:
            message = f"only qa sends its requests through a witness, and {entry.pack.id} is another pack"
            yield entry.system_problem("bad_witness", message, role, "witness")
