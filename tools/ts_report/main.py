"""usage: ts-report [-o FILE] [--json] RUN

Write one HTML file for the person who signs off: what was evaluated, the
grades, how far to trust them, and the figures behind them. It works offline
and prints well. RUN is a folder, or a .zip or .tar.gz of a bundle. It needs
estimates; a lock, grades and a seal are optional.

  -o, --out FILE  where to write it, or - for standard output (default: RUN.html,
                  beside RUN)
      --json      print the report's path and the bundle's hash as JSON

A sealed bundle that does not verify is refused.

example: ts-report run-004 -o report.html
"""

import os
import re
import sys
from pathlib import Path

from ts_core import cli


def report(args: cli.Args) -> int:
    operand = args.operand("RUN directory")
    run = Path(os.path.abspath(operand) if Path(operand).name in ("", "..") else operand)
    stem = re.sub(r"(?i)\.(zip|tar\.gz|tgz)$", "", str(run)) if run.is_file() else run
    out = args.value("--out", f"{stem}.html")
    if out == "-" and args.flag("--json"):
        cli.misuse("--json and -o - both need standard output")
    from ts_core import files
    from ts_format import rundir
    from ts_report import evidence, page

    if out != "-":
        rundir.refuse_inside_bundle(Path(out))
        if Path(out).resolve().is_relative_to(run.resolve()):
            cli.misuse("a report is a view, not evidence: write it outside the run directory")
    found = evidence.load(run)
    html = page.render(found).encode(errors="replace")
    if out == "-":
        sys.stdout.buffer.write(html)
        return 0
    files.write(Path(out), html)
    if args.flag("--json"):
        cli.print_json({"report": out, "bundle_sha256": found.seal.sha256 if found.seal else None})
    else:
        print(cli.printable(f"{out}: written"))
    return 0


def main() -> None:
    cli.run(__doc__, report)
