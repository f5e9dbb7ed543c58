"""A bundle's plain files, by name. Nothing else is ever opened."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from typing import IO, Protocol

from .findings import reading, require

BLOCK = 1 << 18


class Files(Protocol):
    """A caller that has already opened and hashed a bundle passes its own, and nothing is hashed twice."""

    def names(self) -> Iterable[str]: ...
    def exists(self, name: str, /) -> bool: ...
    def open(self, name: str, /) -> IO[bytes]: ...
    def size(self, name: str, /) -> int: ...
    def sha256(self, name: str, /) -> str: ...


class Folder:
    def __init__(self, path: str) -> None:
        self.paths: dict[str, str] = {}
        self.list_files(path, "")

    def list_files(self, directory: str, prefix: str) -> None:
        with reading(prefix or "."):
            for entry in list(os.scandir(directory)):
                name = prefix + os.fsencode(entry.name).decode()
                if entry.is_dir(follow_symlinks=False):
                    self.list_files(entry.path, name + "/")
                else:
                    require(entry.is_file(follow_symlinks=False), name, "is not a plain file")
                    self.paths[name] = entry.path

    def names(self) -> Iterable[str]:
        return self.paths

    def exists(self, name: str) -> bool:
        return name in self.paths

    def open(self, name: str) -> IO[bytes]:
        return open(self.paths[name], "rb")

    def size(self, name: str) -> int:
        return os.path.getsize(self.paths[name])

    def sha256(self, name: str) -> str:
        digest = hashlib.sha256()
        with self.open(name) as file:
            while block := file.read(BLOCK):
                digest.update(block)
        return digest.hexdigest()
