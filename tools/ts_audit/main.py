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
      --rerun RUN         your own run of a sample, from ts-freeze --from BUNDLE, to compare the record with
      --input NAME=PATH   your copy of a data set, or of a private pack's input; may be repeated
      --private DIR       the traces of the private packs, which you have been shown
      --require LEVEL     exit 1 below this level: files, figures, replies or witnessed
      --allow CODE        accept the doubts that have this code, or with `all` every doubt; may be repeated
      --json              print the result as one JSON object

example: ts-audit --expect-plan 3f1c... --signers allowed_signers --require replies run-004.zip
"""

import gc

from ts_core import cli
from ts_core.problems import Problem, Refusal, suggestion


def audit(args: cli.Args) -> int:
    from ts_findings.arguments import bundle, options

    path, required = bundle(args.operand("BUNDLE")), args.value("--require")
    # Rows and traces hold no cycles, and the collector would walk them all looking for some.
    gc.disable()
    from ts_findings import audit as checks
    from ts_findings import display
    from ts_format.records.findings import LEVELS

    if required and required not in LEVELS:
        cli.misuse(f"there is no level {required!r}{suggestion(required, LEVELS)}")
    required = "witnessed" if args.flag("--witnesses") else required
    rerun = None
    if (again := args.value("--rerun")) is not None:
        from ts_audit.rerun import Rerun

        rerun = Rerun(again)
    found, _ = checks.audit(path, options(args, path), [rerun.check] if rerun else [])
    if rerun and rerun.mismatch:
        raise Refusal(Problem("other_bundle", rerun.mismatch, again or ""))
    too_low = bool(required) and found.level not in LEVELS[LEVELS.index(required) :]
    if args.flag("--json"):
        cli.print_json(found)
    else:
        print(display.render(str(path), found, required if too_low else None))
    return int(too_low or found.verdict != "passed")


def main() -> None:
    cli.run(__doc__, audit)
