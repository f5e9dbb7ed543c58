"""The pack's inputs, wherever they lie: in a folder, beside a plan or in an archive."""

from pathlib import Path
from typing import IO, Protocol


class Inputs(Protocol):
    def names(self) -> list[str]:
        """The names that the plan gives its inputs."""

    def exists(self, name: str) -> bool:
        """Whether this is a file. A name may reach into an input that is a folder: `photos/cat.png`."""

    def files(self, name: str) -> list[str]:
        """The input itself if it is a file, and otherwise every file in it, sorted."""

    def open(self, name: str) -> IO[bytes]: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*"))

    def exists(self, name: str) -> bool:
        return not name.startswith("/") and ".." not in name.split("/") and (self.path / name).is_file()

    def files(self, name: str) -> list[str]:
        found = [self.path / name, *(self.path / name).rglob("*")]
        return sorted(path.relative_to(self.path).as_posix() for path in found if path.is_file())

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")
