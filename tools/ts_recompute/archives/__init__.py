"""A bundle inside a zip or a tar.gz, read in place: format.md, "Archives". A bad archive is a ValueError."""

from .entries import Archive, refuse_if


def open_archive(path: str) -> Archive:
    with open(path, "rb") as file:
        start = file.read(2)
    refuse_if(start not in (b"PK", b"\x1f\x8b"), "it is neither a folder, a zip nor a tar.gz")
    if start == b"PK":
        from .zip import list_zip  # zipfile is slow to import

        return Archive(list_zip(path))
    from .tar import list_tar

    return Archive(list_tar(path))
