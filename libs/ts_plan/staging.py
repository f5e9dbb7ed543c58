"""Finding a pack's folder, and the files that make it up."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from ts_core import data
from ts_core.problems import Problem, Refusal, suggestion
from ts_format import layout
from ts_format.records.manifest import Manifest

DEPENDENCIES = {
    "ts_import": ["msgspec", "zstandard"],
    "ts_manifest": ["msgspec", "jsonschema-rs"],
    "ts_qa": ["msgspec", "regex"],
}
"""The libraries that a manifest may name, and the distributions that each needs in an image."""
STAGED_BY_MODULE = ("ts_core", "ts_format")
"""Of these a pack gets only the modules that are imported. Any other package goes whole."""
# Parsing every module would take longer than all the rest of a freeze.
IMPORT = r"(?m)^ *(?:from (ts_[\w.]+) import (\([^)]*\)|.*)|import (ts_[\w.]+))"


def search_path(plan: Path, manifests: str | None) -> list[Path]:
    if manifests is None:
        above = [folder / "packs" for folder in plan.resolve().parent.parents]
        return [Path("packs"), plan.parent / "packs", data.folder("packs"), *above]
    if not Path(manifests).is_dir():
        raise Refusal(Problem("no_folder", "is not a folder", manifests))
    return [Path(manifests), data.folder("packs")]


def find_pack(name: str, places: list[Path]) -> Path:
    for place in places:
        if (place / name / layout.PACK_MANIFEST).is_file():
            return place / name
    known = [found.parent.name for place in places for found in place.glob(f"*/{layout.PACK_MANIFEST}")]
    message = f"no {name}/{layout.PACK_MANIFEST} in {places[0]} or among the built-in packs"
    raise Refusal(Problem("no_manifest", message + suggestion(name, known)))


def pack_files(folder: Path, manifest: Manifest) -> dict[str, Path]:
    """The pack's own files, its libraries, and whatever of ours they import, by their name under /app."""
    from ts_format import trees

    staged: dict[str, Path] = {}
    own = trees.listing(folder)
    pending: list[str] = [*manifest.libraries]
    for name in (name for name in own if manifest.libraries and name.endswith(".py")):
        imported = _imports(own[name].read_text(encoding="utf-8", errors="replace"))
        pending += (module for module in imported if module.partition(".")[0] in STAGED_BY_MODULE)
    seen = set()
    while pending:
        package = (module := pending.pop()).partition(".")[0]
        if (module := module if package in STAGED_BY_MODULE else package) in seen:
            continue
        seen.add(module)
        root = _package_folder(package)
        found = _module_files(root, module) if package in STAGED_BY_MODULE else trees.listing(root)
        for name, path in found.items():
            if f"{package}/{name}" not in staged and name.endswith(".py"):
                pending += _imports(path.read_text(encoding="utf-8"))
            staged[f"{package}/{name}"] = path
    if "ts_manifest" in seen:
        kinds = trees.listing(data.folder("schemas") / "kinds")
        staged |= {f"ts_core/schemas/kinds/{name}": path for name, path in kinds.items()}
    return own | staged


def dependencies(files: dict[str, Path]) -> list[str]:
    """What an image of these files must install: for their libraries, and their own requirements.txt."""
    names = [name for key, needs in DEPENDENCIES.items() if f"{key}/__init__.py" in files for name in needs]
    if own := files.get("requirements.txt"):
        names += re.findall(r"(?m)^[A-Za-z0-9][\w.-]*", own.read_text(encoding="utf-8"))
    return sorted(set(names))


def _package_folder(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def _module_files(root: Path, module: str) -> dict[str, Path]:
    """The module and the packages above it. A name that is no module, such as a function's, adds nothing."""
    parts = module.split(".")[1:]
    names = ["/".join([*parts[:depth], "__init__.py"]) for depth in range(len(parts) + 1)]
    names.append("/".join(parts) + ".py")
    return {name: root / name for name in names if (root / name).is_file()}


def _imports(source: str) -> Iterator[str]:
    for parent, children, module in re.findall(IMPORT, source):
        yield parent or module
        yield from (f"{parent}.{child}" for child in re.findall(r"\b[a-z_0-9]+\b", children))
