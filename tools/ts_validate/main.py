"""usage: ts-validate [--manifests DIR] [-s CARD] [--preview N] [--json] PLAN

Check a plan and its score card against the manifests of its packs, and every
row of a qa data set. List every problem. Nothing runs and nothing is sent.

  -m, --manifests DIR    where the packs' folders are (default: ./packs, then
                         packs/ beside the plan); built-in packs need none
  -s, --score-card CARD  check this card, not the one that the plan names
      --preview N        print the first N requests of each qa pack, less their
                         secrets, and how many there will be
      --json             print the result as JSON

Exits 0 if nothing is wrong and 1 if anything is.

example: ts-validate plan.yaml
"""

from collections.abc import Sequence
from pathlib import Path

from ts_core import cli
from ts_core.problems import Problem, Refusal, from_os_error


def validate(args: cli.Args) -> int:
    plan, card = args.operand("PLAN"), args.value("--score-card")
    count = args.count("--preview")
    from ts_grading import priors
    from ts_plan import plan_checks

    try:
        checked = plan_checks.check(
            Path(plan),
            args.value("--manifests"),
            card=Path(card) if card else None,
            read_prior=priors.read,
            keep_rows=bool(count),
        )
    except Refusal as refusal:
        return report(args, plan, refusal.problems)
    except OSError as error:
        return report(args, plan, [from_os_error(error)])
    result: dict[str, object] = {"packs": len(checked.packs), "problems": []}
    lines = [f"{plan}: ok, {len(checked.packs)} pack(s)"]
    if count:
        from ts_validate import preview

        previews = [preview.of_pack(pack, checked.plan.seed, count) for pack in checked.packs if pack.data]
        if not previews:
            cli.note("there is nothing to preview: only the requests of a qa pack are known before a run")
        result["previews"] = previews
        lines += (line for each in previews for line in preview.lines(each))
    if args.flag("--json"):
        cli.print_json(result)
    else:
        print("\n".join(lines))
    return 0


def report(args: cli.Args, plan: str, problems: Sequence[Problem]) -> int:
    if args.flag("--json"):
        cli.print_problems_json(problems)
        return 1
    lines = [str(problem) for problem in problems]
    if [problem.code for problem in problems] == ["unknown_parameter"]:
        # This transcript is fixed word for word, in common with Touchstone; pack and name are its place.
        lines = [problems[0].message.partition("; did you mean")[0]]
    print(f"{plan}: {len(problems)} problem(s)")
    for line in lines:
        print(f"  {cli.printable(line)}")
    return 1


def main() -> None:
    cli.run(__doc__, validate)
