"""The options that choose an analysis. ts-estimate and ts-compare share them, and each kind reads its own."""

from collections.abc import Sequence

from ts_core import cli
from ts_core.problems import Problem, refuse_any
from ts_figures.figure import unknown_names
from ts_figures.kinds import CLASSES
from ts_figures.outline import Outline
from ts_format.records.estimates import Options


def parse(args: cli.Args) -> Options:
    fields = {name: value for kind in CLASSES for name, value in kind.read_options(args).items()}
    return Options(by=sorted(set(args.values("--by"))), **fields)


def check(options: Options, packs: Sequence[Outline]) -> None:
    """Refuse an option that no pack can use, or that would override what a lock pins."""
    faults = [*unknown_names("--by", "stratum key", options.by, (pack.keys for pack in packs))]
    faults += [fault for kind in CLASSES for fault in kind.option_faults(options, packs)]
    refuse_any(Problem("bad_option", fault) for fault in faults)
