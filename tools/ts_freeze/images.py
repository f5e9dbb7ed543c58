"""Pin an image, and read its manifest without ever starting it."""

import io
import posixpath
import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import docker
from docker.errors import NotFound
from docker.utils import parse_repository_tag

from ts_core.problems import Problem, Refusal
from ts_docker import engine
from ts_format import layout
from ts_format.records.lock import Image
from ts_plan import yamltree

MANIFEST_PATH = f"/app/{layout.PACK_MANIFEST}"
NOBODY, NO_HOME = 65534, "/tmp"
connect = cache(engine.connect)


def pin(reference: str) -> tuple[Image, bytes]:
    client = connect()
    with engine.refusing("no_image", f"cannot get the image {reference}"):
        details = engine.fetch(client, reference)
        config = details.get("Config") or {}
        with _contents(client, details["Id"], reference) as contents:
            if (manifest := contents.read(MANIFEST_PATH)) is None:
                raise Refusal(Problem("no_manifest", f"the image {reference} has no {MANIFEST_PATH}"))
            uid, gid, home = _identity(config, contents)
            paths = sorted(posixpath.normpath(f"/{path.lstrip('/')}") for path in config.get("Volumes") or {})
            volumes = {path: contents.has_files(path) for path in paths}
    if not (command := config.get("Entrypoint") or config.get("Cmd")):
        raise Refusal(Problem("no_command", f"the image {reference} has no ENTRYPOINT"))
    image = Image(
        reference=reference,
        id=details["Id"],
        digest=registry_digest(reference, details.get("RepoDigests") or []),
        architecture=details.get("Architecture"),
        layers=details["RootFS"]["Layers"],
        command=command,
        uid=uid,
        gid=gid,
        home=home,
        volumes=volumes,
    )
    return image, manifest


def registry_digest(reference: str, known: list[str]) -> str | None:
    """Of the digests that the engine knows the image by, the one in the repository that was named."""
    repository = _repository(reference)
    # The containerd image store also gives a digest to what was only built here. A name without a slash
    # can be nothing else: in a registry it would be one of Docker's official images, which are no packs.
    if "/" not in repository:
        return None
    digests = [name.partition("@")[2] for name in known if _repository(name) == repository]
    digest = reference.partition("@")[2] or min(digests, default=None)
    return f"{repository}@{digest}" if digest else None


def _repository(reference: str) -> str:
    name: str = parse_repository_tag(reference.partition("@")[0])[0]
    return re.sub(r"^((index\.)?docker\.io/)?(library/)?", "", name)


class Contents:
    """An image's files, through a container that never starts."""

    def __init__(self, client: docker.APIClient, container: str, reference: str) -> None:
        self._client, self._container, self.reference = client, container, reference

    def read(self, path: str) -> bytes | None:
        try:
            chunks, status = self._client.get_archive(self._container, path)
            if status and status["linkTarget"]:
                chunks, status = self._client.get_archive(self._container, status["linkTarget"])
        except NotFound:
            return None
        # Go sets bits above the permissions for everything but a plain file.
        if not status or status["mode"] >> 24 or status["size"] > yamltree.MAX_BYTES:
            raise Refusal(Problem("bad_image", f"{path} in {self.reference} is not a small plain file"))
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
            member = archive.extractfile(archive.getmembers()[0])
            return member.read() if member else b""

    def has_files(self, folder: str) -> bool:
        start = next(self._client.get_archive(self._container, f"{folder}/", chunk_size=16 << 10)[0])
        with tarfile.open(fileobj=io.BytesIO(start)) as archive:
            archive.next()
            return archive.next() is not None

    def accounts(self, path: str, width: int) -> list[list[str]]:
        """The lines of /etc/passwd or /etc/group: a name, a password, a number, and more."""
        lines = [line.split(":") for line in (self.read(path) or b"").decode(errors="replace").splitlines()]
        return [fields for fields in lines if len(fields) == width and fields[2].isdecimal()]


@contextmanager
def _contents(client: docker.APIClient, image_id: str, reference: str) -> Iterator[Contents]:
    # The engine wants a command even for a container that never starts.
    container = client.create_container(image_id, ["true"], network_disabled=True, use_config_proxy=False)
    try:
        yield Contents(client, container["Id"], reference)
    finally:
        client.remove_container(container, v=True, force=True)


def _identity(config: dict[str, Any], contents: Contents) -> tuple[int, int, str]:
    """The user, group and home that the engine would make of USER, except that no pack runs as root."""
    user, _, group = (config.get("User") or "0").partition(":")
    if user in ("0", "root") or user == group == str(NOBODY):
        return NOBODY, NOBODY, NO_HOME
    entries = [fields for fields in contents.accounts("/etc/passwd", 7) if user in (fields[0], fields[2])]
    user, own_group, _, home = entries[0][2:6] if entries else (user, "0", "", NO_HOME)
    if not (group := group or own_group).isdecimal():
        groups = contents.accounts("/etc/group", 4)
        group = next((fields[2] for fields in groups if fields[0] == group), group)
    if not (user.isdecimal() and group.isdecimal()):
        message = f"the image {contents.reference} has USER {config['User']}, but no such user or group"
        raise Refusal(Problem("bad_image", message))
    if int(user) == 0:
        return NOBODY, NOBODY, NO_HOME
    # What `pip install --user` or a download put in the image is found only through the user's own home.
    homes = [home, *(line[5:] for line in config.get("Env") or [] if line.startswith("HOME="))]
    return int(user), int(group), NO_HOME if homes[-1] == "/nonexistent" else homes[-1]
