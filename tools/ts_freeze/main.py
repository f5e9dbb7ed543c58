"""usage: ts-freeze [--manifests DIR] [--json] (-o RUN | --hash) PLAN

Check a plan as ts-validate does, then pin it: images by digest; pack folders,
inputs and the score card by hash, with copies in the run directory.

  -o, --out RUN        the run directory to make
      --hash           print the hash that the lock would have; write nothing
  -m, --manifests DIR  where the packs' folders are (default: ./packs, then
                       packs/ beside the plan); images and built-in packs need none
      --json           print the result as JSON

Freezing an unchanged plan again does nothing. A changed one is refused once
the directory holds anything but an earlier freeze.

example: ts-freeze plan.yaml -o run-004
"""

from pathlib import Path

from ts_core import cli


def freeze(args: cli.Args) -> int:
    plan, out = args.operand("PLAN"), args.value("--out")
    if bool(out) == args.flag("--hash"):
        cli.misuse("give either -o RUN or --hash")
    from ts_freeze import directory, pinning

    frozen = pinning.pin(Path(plan), args.value("--manifests"))
    earlier = directory.install(Path(out), frozen) if out else None
    if out and frozen.prior:
        directory.link_prior(Path(out), frozen.prior)
    written, sha256 = bool(out and not earlier), earlier or frozen.sha256
    if args.flag("--json"):
        cli.print_json({"run": out, "plan_sha256": sha256, "written": written, "pinned": frozen.pinned})
    elif not out:
        print(sha256)
    else:
        print(f"{out}: {'frozen' if written else 'already frozen'}, {len(frozen.lock.packs)} pack(s)")
        for name, what in frozen.pinned.items():
            print(cli.printable(f"  {name}: {what}"))
        print("sha256", sha256)
    return 0


def main() -> None:
    cli.run(__doc__, freeze)
