"""Pictures among the pack's inputs."""

import hashlib
import posixpath
import re

from ts_qa.inputs import Inputs
from ts_qa.records import Image
from ts_qa.values import Mistake, shorten

MAX_IMAGE_BYTES = 20 << 20
SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class Images:
    """Reads each file once. Its content tells its type, since a name can be wrong."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._known: dict[str, Image] = {}

    def find(self, name: str) -> Image:
        if name not in self._known:
            self._known[name] = self._read(name)
        return self._known[name]

    def _read(self, given: str) -> Image:
        if re.search(r"(^|/)(https?://|data:)", given):
            raise Mistake(
                "an image is given as a URL; save it in a folder among the inputs, and give its path"
            )
        name = posixpath.normpath(given.replace("\\", "/"))
        if not self._inputs.exists(name):
            rule = "its path starts with the name of an input"
            raise Mistake(f"the image {shorten(given, 100)!r} is not among the inputs; {rule}")
        with self._inputs.open(name) as file:
            content = file.read(MAX_IMAGE_BYTES + 1)
        if len(content) > MAX_IMAGE_BYTES:
            raise Mistake(f"the image {name!r} is larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
        for media_type, signature in SIGNATURES.items():
            if re.match(signature, content):
                return Image(name, media_type, hashlib.sha256(content).hexdigest())
        raise Mistake(f"the image {name!r} is not a PNG, JPEG, GIF or WebP file")
