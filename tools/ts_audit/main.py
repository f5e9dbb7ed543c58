"""usage: ts-audit [OPTION]... BUNDLE

Check a bundle from its files to the model's replies, and say how far its grades can be trusted.
BUNDLE is a folder, a .zip or a .tar.gz. Nothing in it is run, and no connection is opened.
Exit 0 for a pass, 1 for a contradiction, a doubt or too low a level, and 2 for no answer.

      --expect HASH       require this bundle hash, which you were given some other way
      --expect-plan HASH  require this plan hash, which was agreed before the run
      --signers FILE      require a signature by a key in this OpenSSH allowed_signers file
      --tsa-ca FILE       require a timestamp from an authority under these PEM certificates
      --witnesses FILE    require the level witnessed, by witnesses in this allowed_signers file
      --prior BUNDLE      the earlier bundle that the grades were compared with
      --input NAME=PATH   your copy of a data set, or of a private pack's input; may be repeated
      --private DIR       the traces of the private packs, which you have been shown
      --require LEVEL     exit 1 below this level: files, figures, replies or witnessed
      --allow CODE        accept the doubts that have this code, or with `all` every doubt; may be repeated
      --json              print the result as one JSON object

example: ts-audit --expect-plan 3f1c... --signers allowed_signers --require replies run-004.zip
"""

import gc
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ts_core import cli
from ts_core.problems import Problem, Refusal, suggestion

if TYPE_CHECKING:
    from ts_findings.evidence import Options

HASH = r"(?:sha256[: ]*)?([0-9a-f]{64})(?:\s+plan\.lock\.json)?"


def audit(args: cli.Args) -> int:
    path, required = bundle(args.operand("BUNDLE")), args.value("--require")
    # Rows and traces hold no cycles, and the collector would walk them all looking for some.
    gc.disable()
    from ts_audit import display
    from ts_findings import audit as checks
    from ts_format.records.findings import LEVELS
    from ts_verify.ts_verify import NoAnswer

    if required and required not in LEVELS:
        cli.misuse(f"there is no level {required!r}{suggestion(required, LEVELS)}")
    required = "witnessed" if args.flag("--witnesses") else required
    try:
        found, _ = checks.audit(path, options(args, path))
    except NoAnswer as error:
        raise Refusal(Problem("cannot_check", str(error))) from None
    too_low = bool(required) and found.level not in LEVELS[LEVELS.index(required) :]
    if args.flag("--json"):
        cli.print_json(found)
    else:
        print(display.render(str(path), found, required if too_low else None))
    return int(too_low or found.verdict != "passed")


def options(args: cli.Args, path: Path) -> "Options":
    from ts_findings.codes import ADVICE
    from ts_findings.evidence import Options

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
    return Options(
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


def main() -> None:
    cli.run(__doc__, audit)
