"""usage: ts-run [OPTION]... RUN

Run the units of a frozen plan that are not yet done, each contained, and then merge their rows into
RUN/items.jsonl. Run it again after any fault or interruption: it does only what is left.

  -j, --jobs N           run N units at once (default: 4)
  -u, --unit NAME        run only this unit, and do not merge; may be repeated
  -l, --list             print the name of every unit, and run nothing
      --retry-errors     make a new attempt at each unit that has errored or unreported items
      --as-intended      go on although the first results look like a broken plan
      --budget COST=N    stop once the run has spent so much of a cost, as in usd=20; may be repeated
      --input NAME=PATH  where an input of a private pack is; may be repeated
      --prior BUNDLE     where the pinned prior is now, for a plan with stop_early
      --kube NAMESPACE   run each unit as a pod in this Kubernetes namespace
      --uncontained      run packs that have no image without a sandbox; the evidence says so
      --probe            say whether the sandbox works on this machine; takes no RUN
      --json             print the result as JSON

Secrets come from the environment variables that the plan names.
Exit status: 0 done, 1 a unit failed or the budget is spent, 2 nothing could be run or merged.

example: ts-run --list run | xargs -P 8 -n 1 ts-run run --unit && ts-run run
"""

import os
import re
from pathlib import Path

from ts_core import cli
from ts_core.problems import Problem, Refusal

DEFAULT_JOBS = 4


def ts_run(args: cli.Args) -> int:
    if os.name != "posix":
        raise Refusal(Problem("no_posix", "needs Linux or macOS; on Windows, run it under WSL"))
    if args.flag("--probe"):
        return probe(args)
    path = Path(args.operand("RUN") or cli.misuse("name one RUN"))
    jobs = args.count("--jobs") or DEFAULT_JOBS
    inputs = [given.partition("=") for given in args.values("--input")]
    if not all(name and place for name, _, place in inputs):
        cli.misuse("--input takes NAME=PATH")
    budget = dict(map(cost_limit, args.values("--budget")))
    if len(budget) < len(args.values("--budget")):
        cli.misuse("give one --budget for each cost")
    if args.flag("--kube") and args.flag("--uncontained"):
        cli.misuse("give --kube or --uncontained, not both")
    if args.value("--kube") == "":
        cli.misuse("--kube takes the name of a namespace")

    from ts_run.units import FrozenRun

    run = FrozenRun.open(path)
    units = run.named(args.values("--unit"))
    if args.flag("--list"):
        if args.flag("--json"):
            from ts_run.stages import look_taker

            look_taker(run, args.value("--prior"))
            cli.print_json({"units": [{"name": it.name, "state": run.history(it).state} for it in units]})
        else:
            print("\n".join(unit.name for unit in units))
        return 0

    from ts_run import stages

    options = stages.RunOptions(
        jobs=jobs,
        retry_errors=args.flag("--retry-errors"),
        as_intended=args.flag("--as-intended"),
        inputs=[(name, Path(place)) for name, _, place in inputs],
        namespace=args.value("--kube"),
        uncontained=args.flag("--uncontained"),
        merge=not args.flag("--unit"),
        prior=args.value("--prior"),
        budget=budget,
    )
    result = stages.advance(run, units, options)
    if args.flag("--json"):
        cli.print_json(result)
    else:
        print(cli.printable(f"{path}: {result.in_words()}"))
    return 1 if result.failed or result.done < result.units else 0


def cost_limit(given: str) -> tuple[str, float]:
    name, _, number = given.rpartition("=")
    if not (name and re.fullmatch(r"[0-9]{0,15}\.?[0-9]+", number) and float(number)):
        cli.misuse(f"--budget takes a cost and a number above 0, as in usd=20 or requests=500, not {given!r}")
    return name, float(number)


def probe(args: cli.Args) -> int:
    if args.operands:
        cli.misuse("--probe takes no RUN")

    from ts_run.runtimes.sandbox import runtime as sandbox

    try:
        containment = sandbox.probe()
    except Refusal as refusal:
        if args.flag("--json"):
            cli.print_problems_json(refusal.problems)
        else:
            print(cli.printable(str(refusal)))
        return 1
    if args.flag("--json"):
        cli.print_json(containment)
    else:
        limits = ", ".join(f"{name} {strength}" for name, strength in containment.limits.items())
        print(f"the sandbox works: {containment.version}; limits: {limits}")
    return 0


def main() -> None:
    cli.run(__doc__, ts_run)
