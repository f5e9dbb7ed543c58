"""usage: ts-freeze [--manifests DIR] [--json] (-o RUN | --hash) PLAN
       ts-freeze --from BUNDLE [OPTION]... [-o RUN]

Check a plan as ts-validate does, then pin it: images by digest; pack folders,
inputs and the score card by hash, with copies in the run directory.

  -o, --out RUN              the run directory to make
      --hash                 print the hash that the lock would have; write nothing
  -m, --manifests DIR        where the packs' folders are (default: ./packs, then
                             packs/ beside the plan); images and built-in packs need none
      --json                 print the result as JSON

Freezing an unchanged plan again does nothing. A changed one is refused once
the directory holds anything but an earlier freeze.

To check somebody's bundle, run a sample of its plan yourself, and pass that run
to ts-audit --rerun. Without -o, this only lists the hosts and secrets that it names.

      --from BUNDLE          freeze this bundle's plan again, with your own qa
      --sample N             ask about N items of each pack (default: 300)
      --seed N               which items (default: a random seed)
      --secret THEIRS=MINE   send your variable MINE as the plan's secret THEIRS; no other is sent
      --base-url SYSTEM=URL  ask this address instead; no other private address is opened
      --private              keep the private packs, whose inputs you will give to ts-run

example: ts-freeze plan.yaml -o run-004
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ts_core import cli

if TYPE_CHECKING:
    from ts_freeze.pinning import Frozen

ONLY_WITH_FROM = ("--sample", "--seed", "--secret", "--base-url", "--private")
DEFAULT_SAMPLE = 300


def freeze(args: cli.Args) -> int:
    if args.flag("--from"):
        return freeze_again(args)
    for option in filter(args.flag, ONLY_WITH_FROM):
        cli.misuse(f"{option} goes with --from BUNDLE")
    plan = args.operand("PLAN")
    if bool(args.value("--out")) == args.flag("--hash"):
        cli.misuse("give either -o RUN or --hash")
    from ts_freeze import pinning

    return install(args, pinning.pin(Path(plan), args.value("--manifests")), {})


def freeze_again(args: cli.Args) -> int:
    if args.operands or args.flag("--manifests") or args.flag("--hash"):
        cli.misuse("--from takes no PLAN, --manifests or --hash")
    seed = args.value("--seed", str(int.from_bytes(os.urandom(6))))
    if not (seed.isascii() and seed.isdecimal() and len(seed) <= 15):
        cli.misuse(f"--seed takes a whole number of up to 15 digits, not {seed!r}")
    from tempfile import TemporaryDirectory

    from ts_freeze import permissions, rerun

    options = rerun.RerunOptions(
        sample=args.count("--sample") or DEFAULT_SAMPLE,
        seed=int(seed),
        secrets=pairs(args, "--secret", "THEIRS=MINE"),
        base_urls=pairs(args, "--base-url", "SYSTEM=URL"),
        private=args.flag("--private"),
    )
    with TemporaryDirectory(prefix="ts-freeze-") as scratch:
        frozen = rerun.pin(args.value("--from", ""), options, Path(scratch))
        packs = permissions.of_packs(frozen.lock)
        if not args.flag("--json"):
            for line in [*permissions.in_words(packs), f"seed {seed}"]:
                print(cli.printable_line(line), flush=True)
            if not args.value("--out"):
                return 0
        return install(args, frozen, {"seed": int(seed), "packs": packs})


def pairs(args: cli.Args, option: str, form: str) -> dict[str, str]:
    given = dict(each.partition("=")[::2] for each in args.values(option))
    if not all([*given, *given.values()]) or len(given) < len(args.values(option)):
        cli.misuse(f"{option} takes {form}, once for each")
    return given


def install(args: cli.Args, frozen: "Frozen", more: dict[str, object]) -> int:
    from ts_freeze import directory

    out = args.value("--out")
    earlier = directory.install(Path(out), frozen) if out else None
    if out and frozen.prior:
        directory.link_prior(Path(out), frozen.prior)
    written, sha256 = bool(out and not earlier), earlier or frozen.sha256
    if args.flag("--json"):
        cli.print_json(
            {"run": out, "plan_sha256": sha256, "written": written, "pinned": frozen.pinned} | more
        )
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
