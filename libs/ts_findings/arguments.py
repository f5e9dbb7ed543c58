"""The options of an audit, as ts-audit and ts-report take them."""

import os
import re
from pathlib import Path

from ts_core import cli
from ts_core.problems import Problem, Refusal, suggestion
from ts_findings.codes import ADVICE
from ts_findings.evidence import AuditOptions

HASH = r"(?:sha256[: ]*)?([0-9a-f]{64})(?:\s+plan\.lock\.json)?"


def options(args: cli.Args, path: Path) -> AuditOptions:
    allowed = args.values("--allow")
    for code in allowed:
        if code not in (*ADVICE, "all"):
            cli.misuse(f"no finding has the code {code!r}{suggestion(code, ADVICE)}")
    inputs = []
    for given in args.values("--input"):
        name, equals, place = given.partition("=")
        if not (name and equals and os.path.exists(place)):
            cli.misuse(f"--input takes NAME=PATH, with a path that exists, not {given!r}")
        inputs.append((name, Path(place)))
    prior, private = args.value("--prior"), args.value("--private")
    if private and not os.path.isdir(private):
        cli.misuse(f"--private: {private} is not a folder")
    return AuditOptions(
        expect=sha256(args, "--expect"),
        expect_plan=sha256(args, "--expect-plan"),
        signers=trusted(args, "--signers", path),
        tsa_ca=trusted(args, "--tsa-ca", path),
        witnesses=trusted(args, "--witnesses", path),
        prior=bundle(prior) if prior else None,
        inputs=inputs,
        private=Path(private) if private else None,
        allow=set(ADVICE if "all" in allowed else allowed),
    )


def bundle(name: str) -> Path:
    if not os.path.exists(name):
        raise Refusal(Problem("not_a_run", "does not exist", name))
    return Path(name)


def sha256(args: cli.Args, option: str) -> str:
    if (given := args.value(option)) is None:
        return ""
    if not (found := re.fullmatch(HASH, given.strip().lower())):
        cli.misuse(f"{option} takes the 64 hex digits of a hash")
    return found[1]


def trusted(args: cli.Args, option: str, path: Path) -> str:
    if (given := args.value(option)) is None:
        return ""
    if not (os.path.isfile(given) and os.access(given, os.R_OK)):
        cli.misuse(f"{option}: cannot read {given}")
    if Path(given).resolve().is_relative_to(path.resolve()):
        cli.misuse(f"{option} must be your own file, not the bundle's")
    return given
