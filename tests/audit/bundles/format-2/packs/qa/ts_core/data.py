"""Where the shipped data is: inside this package in a wheel, at the top of a checkout."""

from pathlib import Path


def folder(name: str) -> Path:
    """`schemas` or `packs`."""
    here = Path(__file__).parent
    return here / name if (here / name).is_dir() else here.parent.parent / name
