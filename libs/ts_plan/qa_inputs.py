"""A qa pack's inputs where the user keeps them, seen as the pack will see them."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

from ts_core.problems import suggestion
from ts_format.records.plan import System
from ts_qa.settings import Settings, inputs_of_call
from ts_qa.values import Mistake


class UserInputs:
    """A file exists only if freeze would pin it under that very name."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self._listed: dict[str, dict[str, Path]] = {}

    def names(self) -> list[str]:
        return sorted(self._paths)

    def files(self, name: str) -> list[str]:
        return sorted(self._under(name))

    def exists(self, name: str) -> bool:
        return name in self._under(name.partition("/")[0])

    def open(self, name: str) -> IO[bytes]:
        return self.path(name).open("rb")

    def path(self, name: str) -> Path:
        return self._under(name.partition("/")[0])[name]

    def _under(self, name: str) -> dict[str, Path]:
        if name not in self._listed:
            path = self._paths.get(name)
            if path and path.is_dir():
                from ts_format import trees

                self._listed[name] = {f"{name}/{inner}": file for inner, file in trees.listing(path).items()}
            else:
                self._listed[name] = {name: path} if path and path.is_file() else {}
        return self._listed[name]

    def data_set(self, settings: Settings, roles: Mapping[str, System]) -> str:
        """The name of the file that holds the rows."""
        taken = settings.named_inputs()
        for system in roles.values():
            if system.api == "python":
                taken.update(inputs_of_call(str(system.params.get("call"))))
        taken.update(name for name in self.names() if name.endswith(".py"))
        left = [settings.data] if settings.data else [name for name in self.names() if name not in taken]
        left = [name for name in left if name not in self._paths or self._paths[name].is_file()] or left
        if not left:
            raise Mistake("there is no data set; give the pack `inputs: {data.jsonl: PATH}`")
        if len(left) > 1:
            raise Mistake(f"say with the parameter `data` which input is the data set: {', '.join(left)}")
        if self.exists(name := left[0]):
            return name
        if name in self._paths:
            example = next(iter(self.files(name)), f"{name}/test.jsonl")
            raise Mistake(f"{name} is a folder; name the data set in it, as in `data: {example}`", "data")
        known = self.files(name.partition("/")[0]) or self.names()
        raise Mistake(f"data: the pack has no input named {name!r}{suggestion(name, known)}", "data")
