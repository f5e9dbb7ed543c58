"""usage: ts-report [OPTION]... RUN

Write one HTML file for the person who signs off: what failed, which system is best, how far to trust
it, and the figures and items behind that. It works offline and prints well. RUN is a folder, or a .zip
or .tar.gz of a bundle. It needs estimates; a lock, grades and a seal are optional.

  -o, --out FILE          where to write it, or - for standard output (default: RUN.html, beside RUN)
      --json              print the report's path and the bundle's hash as JSON
      --print-audit       also print what ts-audit would, which spares a second audit

RUN is audited first, and refused if it has a contradiction. These options are as in ts-audit:

      --expect-plan HASH  the plan's hash, as agreed before the run
      --signers FILE      the keys that may have signed it
      --tsa-ca FILE       the authorities that may have timestamped it
      --witnesses FILE    the keys of the witnesses
      --prior BUNDLE      the earlier bundle that the grades were compared with
      --allow CODE        show the doubts that have this code as accepted

example: ts-report run-004 -o report.html
"""

import gc
import os
import sys
from pathlib import Path

from ts_core import cli


def report(args: cli.Args) -> int:
    from ts_verify.ts_verify import ARCHIVE_SUFFIX

    operand = args.operand("RUN directory")
    run = Path(os.path.abspath(operand) if Path(operand).name in ("", "..") else operand)
    stem = ARCHIVE_SUFFIX.sub("", str(run)) if run.is_file() else run
    out = args.value("--out", f"{stem}.html")
    printing = ["-o -"] * (out == "-") + [name for name in ("--json", "--print-audit") if args.flag(name)]
    if len(printing) > 1:
        cli.misuse(f"{printing[1]} and {printing[0]} both need standard output")
    # Rows and traces hold no cycles, and the collector would walk them all looking for some.
    gc.disable()
    from ts_core import files
    from ts_findings import arguments
    from ts_format import rundir
    from ts_report import evidence, page

    if out != "-":
        rundir.refuse_inside_bundle(Path(out))
        if Path(out).resolve().is_relative_to(run.resolve()):
            cli.misuse("a report is a view, not evidence: write it outside the run directory")
    findings, audited = evidence.audit_any(run, arguments.options(args, run))
    if args.flag("--print-audit"):
        from ts_findings import display

        print(display.render(str(run), findings, None), end="\n\n", flush=True)
    found = evidence.of_audit(run, findings, audited)
    html = page.render(found).encode(errors="replace")
    if out == "-":
        sys.stdout.buffer.write(html)
        return 0
    files.write(Path(out), html)
    if args.flag("--json"):
        cli.print_json({"report": out, "bundle_sha256": found.findings.bundle_sha256})
    else:
        print(cli.printable(f"{out}: written"))
    return 0


def main() -> None:
    cli.run(__doc__, report)
