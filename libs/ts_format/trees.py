"""Files and folders as the lock pins them."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ts_core import files
from ts_core.problems import Problem, refuse_any
from ts_verify import ts_verify

if TYPE_CHECKING:
    from ts_format.records.lock import Pin

UNSEALABLE = re.compile("[\x00-\x1f\x7f\\\\\ud800-\udfff]")


def unsealable(name: str) -> str | None:
    """Why this name cannot go into a bundle, or None."""
    if not (found := UNSEALABLE.search(name)):
        return None
    if found[0] == "\\":
        return "has a backslash in its name"
    if found[0] >= "\ud800":
        return "has a name that is not UTF-8"
    return "has a control character in its name"


def twins(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs among these files, and the folders above them, that would become one on macOS or Windows."""
    paths = set(names)
    for name in list(paths):
        while (name := name.rpartition("/")[0]) and name not in paths:
            paths.add(name)
    first: dict[str, str] = {}
    for name in sorted(paths):
        other = first.setdefault(ts_verify.folded(name), name)
        # What lies in twin folders has been reported with them.
        if other != name and other.rpartition("/")[0] == name.rpartition("/")[0]:
            yield name, other


def is_left_out(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"


def listing(folder: Path, *, everything: bool = False) -> dict[str, Path]:
    """Relative name to path. Dotfiles and `__pycache__` are left out unless `everything` is asked for."""
    found: dict[str, Path] = {}
    problems = []
    pending = [("", folder)]
    while pending:
        prefix, directory = pending.pop()
        with os.scandir(directory) as entries:
            for entry in entries:
                if not everything and is_left_out(entry.name):
                    continue
                if reason := unsealable(entry.name):
                    problems.append(Problem("bad_name", reason, entry.path))
                elif entry.is_dir(follow_symlinks=False):
                    pending.append((f"{prefix}{entry.name}/", Path(entry.path)))
                elif entry.is_file(follow_symlinks=False):
                    found[prefix + entry.name] = Path(entry.path)
                else:
                    kind = "a symlink" if entry.is_symlink() else "not a plain file"
                    problems.append(
                        Problem("not_plain", f"is {kind}; only plain files can be pinned", entry.path)
                    )
    for name, other in twins(found):
        message = f"differs from {other!r} only by case or Unicode form"
        problems.append(Problem("bad_name", message, str(folder / name)))
    refuse_any(problems)
    return found


def folder_pin(hashed: ts_verify.Hashed) -> "Pin":
    """A folder's hash is made as a bundle's is: over its sorted list of paths, sizes and hashes."""
    from ts_format.records.lock import Pin

    names = sorted(hashed, key=ts_verify.path_order)
    listed = [{"path": name, "size": hashed[name][0], "sha256": hashed[name][1]} for name in names]
    size = sum(size for size, _ in hashed.values())
    return Pin(kind="folder", sha256=files.sha256(files.canonical_json(listed)), size=size)


def pin_listing(sources: Mapping[str, Path]) -> "Pin":
    return folder_pin(
        {name: (path.stat().st_size, files.sha256_file(path)) for name, path in sources.items()}
    )


def pin(path: Path, *, everything: bool = False) -> "Pin":
    from ts_format.records.lock import Pin

    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        return pin_listing(listing(path, everything=everything))
    if not stat.S_ISREG(status.st_mode):
        refuse_any([Problem("not_plain", "is neither a plain file nor a folder", str(path))])
    return Pin(kind="file", sha256=files.sha256_file(path), size=status.st_size)
