"""Run the benchmarks and print one Markdown table. Operands choose files: `figures` is bench_figures.py."""

import importlib
import sys
import tempfile
import time
import traceback
from pathlib import Path

import pytest

from support.commands import ROOT


def cells(line):
    other = f"{line.versus}: {line.other.seconds:.3g} s" if line.other else ""
    ratio = f"{line.other.seconds / line.ours.seconds:.1f}" if line.other else ""
    target = line.target + {True: ", met", False: ", **missed**", None: ""}[line.met]
    return line.job, f"{line.ours.seconds:.3g} s", f"{line.ours.mib:.0f}", other, ratio, target


names = sys.argv[1:] or sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
print("| Job | Ours | MiB | Beside | Times faster | Target |\n|---|--:|--:|---|--:|---|")
(ROOT / "out").mkdir(exist_ok=True)
broken = []
for name in names:
    began = time.monotonic()
    with tempfile.TemporaryDirectory(dir=ROOT / "out") as work:
        try:
            for line in importlib.import_module(f"bench.bench_{name}").measure(Path(work)):
                print("|", " | ".join(cells(line)), "|", flush=True)
        except pytest.skip.Exception as absent:
            print(f"| the rest of `{name}` was not measured: {absent.msg} | | | | | |", flush=True)
        except Exception:  # the other files are still worth their wait
            traceback.print_exc()
            broken.append(name)
    print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
sys.exit(f"failed: {', '.join(broken)}" if broken else 0)
