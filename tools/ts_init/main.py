"""usage: ts-init [--pack] [--json] DIR

Start a project in DIR: a plan, a score card, data and a Makefile. `make` there
evaluates a small demo system, and ends with a sealed bundle and its report.

      --pack  start a pack instead, named after DIR
      --json  print the folder and its new files as JSON

DIR may exist, but no file in it is ever replaced.

example: ts-init first && cd first && make
"""

import os
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path

from ts_core import cli, files
from ts_core.problems import Problem, refuse_any
from ts_init import contents


def init(args: cli.Args) -> int:
    folder = Path(args.operand("DIR"))
    if args.flag("--pack"):
        name = folder.resolve().name
        made = contents.pack(name)
        advice = f"edit its entrypoint.py and manifest.yaml, and add `- id: {name}` to a plan's packs"
    else:
        made = contents.project(folder)
        advice = f"cd {shlex.quote(str(folder))} && make"
    refuse_any(
        Problem("exists", "exists already, so nothing was written", str(folder / name))
        for name in made
        if os.path.lexists(folder / name)
    )
    write_all(folder, made)
    if args.flag("--json"):
        cli.print_json({"folder": str(folder), "files": sorted(made)})
    else:
        print(cli.printable(f"{folder}: wrote {len(made)} file(s)\nnext: {advice}"))
    return 0


def write_all(folder: Path, made: dict[str, bytes]) -> None:
    """All or nothing: half a project would neither run nor let ts-init try again."""
    with ExitStack() as undo:
        for name, content in made.items():
            path = folder / name
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir(exist_ok=True)
                    undo.callback(remove, parent)
            files.write(path, content, replace=False)
            undo.callback(remove, path)
        undo.pop_all()


def remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


def main() -> None:
    cli.run(__doc__, init)
