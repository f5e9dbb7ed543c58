"""The files of a new project or pack, by relative name."""

import os
import re
import socket
import sys
import zlib
from contextlib import suppress
from pathlib import Path

from ts_core import data
from ts_core.problems import Problem, Refusal
from ts_format import layout, trees
from ts_format.records.plan import PACK_ID
from ts_init import phrases

STARTER = Path(__file__).with_name("starter")
TEMPLATE_PACK = "example_pack"
DEMO_PORTS = range(12_000, 32_000)
"""Below those that systems hand out for outgoing connections."""


def project(folder: Path) -> dict[str, bytes]:
    made = _read(STARTER) | _schemas("plan", "score-card")
    # Under its real name, this file would rule the folder that it is kept in.
    made[".gitignore"] = made.pop("gitignore")
    made["data/phrases.jsonl"] = phrases.data_set()
    made["plan.yaml"] = made["plan.yaml"].replace(b":18917/", b":%d/" % _demo_port(folder))
    made["local.mk"] = _tools_on_path()
    return made


def pack(name: str) -> dict[str, bytes]:
    # A pack's name is also its default id in a plan.
    if not re.fullmatch(PACK_ID, name):
        message = f"a pack's name is 1 to 32 of a-z, 0-9 and _, so its folder cannot be {name!r}"
        raise Refusal(Problem("bad_name", message))
    made = _read(data.folder("packs") / TEMPLATE_PACK) | _schemas("pack-manifest")
    manifest = made[layout.PACK_MANIFEST].decode().replace(TEMPLATE_PACK, name)
    manifest = re.sub("(?m)^description: .*", 'description: "What this pack evaluates."', manifest)
    hint = "# yaml-language-server: $schema=.schemas/pack-manifest.schema.json\n"
    made[layout.PACK_MANIFEST] = (hint + manifest).encode()
    return made


def _read(folder: Path) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in trees.listing(folder).items()}


def _schemas(*names: str) -> dict[str, bytes]:
    """For editors. Freeze leaves a folder with a leading dot out of a pack."""
    sources = [data.folder("schemas") / f"{name}.schema.json" for name in names]
    return {f".schemas/{source.name}": source.read_bytes() for source in sources}


def _demo_port(folder: Path) -> int:
    """A free one, and another for each project, so that two can run at once."""
    first = zlib.crc32(os.fsencode(folder.resolve())) % len(DEMO_PORTS)
    for port in DEMO_PORTS[first : first + 100]:
        with suppress(OSError), socket.socket() as trial:
            trial.bind(("127.0.0.1", port))
            return port
    return DEMO_PORTS[first]


def _tools_on_path() -> bytes:
    """So that `make` works even where the tools' virtual environment is not active."""
    folder = str(Path(sys.argv[0]).resolve().parent).replace("$", "$$").replace("#", r"\#")
    text = f"# Where the tools are on this machine.\nexport PATH := {folder}:$(PATH)\n"
    return text.encode(errors="surrogateescape")
