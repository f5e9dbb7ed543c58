"""The pack's inputs, wherever they lie: in a folder, beside a plan or in an archive."""

from pathlib import Path
from typing import IO, Protocol


class Inputs(Protocol):
    def names(self) -> list[str]:
        """The names that the plan gives its inputs."""

    def exists(self, name: str) -> bool:
        """Whether this is a file. A name may reach into an input that is a folder: `photos/cat.png`."""

    def open(self, name: str) -> IO[bytes]: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*"))

    def exists(self, name: str) -> bool:
        return not name.startswith("/") and ".." not in name.split("/") and (self.path / name).is_file()

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")
