"""Archives of a bundle: as people make them, and with any entries at all."""

import gzip
import stat
import tarfile
import warnings
import zipfile
from pathlib import Path


def entries(folder, top="run/"):
    """Each file's name in an archive, and its content."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    assert paths
    return [(top + path.relative_to(folder).as_posix(), path.read_bytes()) for path in paths]


def zipped(target, listed, method=zipfile.ZIP_DEFLATED):
    """An entry is a name, content and optionally fields of its ZipInfo."""
    with zipfile.ZipFile(target, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content, *fields in listed:
            info = zipfile.ZipInfo()
            info.filename, info.compress_type = name, method
            info.external_attr = (stat.S_IFDIR if name.endswith("/") else stat.S_IFREG) << 16
            archive.writestr(info, content)
            # Set afterwards, they reach the central directory, whatever zipfile thinks of them.
            for field, value in dict(*fields).items():
                setattr(info, field, value)
    return Path(target)


def tar_entry(name, content, fields=(), style=tarfile.PAX_FORMAT):
    info = tarfile.TarInfo(name)
    info.size, info.type = len(content), tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
    for field, value in dict(fields).items():
        setattr(info, field, value)
    return info.tobuf(style) + content + bytes(-len(content) % 512)


def tar_bytes(listed):
    """An entry is a name, content and optionally fields of its TarInfo; or else raw bytes."""
    return b"".join(each if isinstance(each, bytes) else tar_entry(*each) for each in listed) + bytes(1024)


def tarred(target, listed):
    Path(target).write_bytes(gzip.compress(tar_bytes(listed), 1, mtime=0))
    return Path(target)


def in_every_form(folder):
    """The bundle itself, and a zip and a tar.gz of it in the working directory."""
    name = Path(folder).name
    return [
        Path(folder),
        zipped(f"{name}.zip", entries(folder)),
        tarred(f"{name}.tar.gz", entries(folder, "")),
    ]
