"""Finding a pack's folder, and the files that make it up."""

from importlib.util import find_spec
from pathlib import Path

from ts_core import data
from ts_core.problems import Problem, Refusal, suggestion
from ts_format import layout
from ts_format.records.manifest import Manifest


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
    """The pack's own files and those of the libraries that it declares, by their name under /app."""
    from ts_format import trees

    found = trees.listing(folder)
    for library in manifest.libraries:
        spec = find_spec(library)
        assert spec and spec.origin
        core = Path(data.__file__).parent
        parts = {library: Path(spec.origin).parent, "ts_core/schemas/kinds": data.folder("schemas") / "kinds"}
        found |= {f"ts_core/{name}": core / name for name in ("__init__.py", "data.py")}
        for prefix, source in parts.items():
            found |= {f"{prefix}/{name}": path for name, path in trees.listing(source).items()}
    return found
