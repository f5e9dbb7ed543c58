"""The directions and ranges that the user declares, as a pack would in its manifest."""

from ts_core import cli
from ts_format.records.manifest import Declaration


def from_command_line(args: cli.Args) -> dict[str, Declaration]:
    higher, lower = (set(map(str.strip, args.values(f"--{end}-is-better"))) for end in ("higher", "lower"))
    if both := higher & lower:
        cli.misuse(f"{min(both)!r} cannot be better both higher and lower")
    ranges: dict[str, tuple[float | None, float | None]] = {}
    if args.flag("--range"):
        from ts_figures.kinds.score import given_ranges

        ranges = given_ranges(args)
    declared = {}
    for name in sorted(higher | lower | ranges.keys()):
        bottom, top = ranges.get(name, (None, None))
        direction = name in higher if name in higher | lower else None
        declared[name] = Declaration(name=name, min=bottom, max=top, higher_is_better=direction)
    return declared
