"""The certificate authorities that the operator trusts, for packs that make their own TLS connections."""

import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple

from ts_core import files
from ts_core.problems import Problem, Refusal

VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR")
# Nothing else is passed on: such a file may hold a private key too.
CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[\w+/=\s]+-----END \1-----")
HASHED_NAME = "[0-9a-f]" * 8 + ".[0-9]*"


class Certificates(NamedTuple):
    """`pem` has them all, and is empty if no variable is set. `hashes` is of what each variable names."""

    pem: bytes
    hashes: dict[str, str]


NONE = Certificates(b"", {})


def from_environment() -> Certificates:
    named = {name: _read(name, place) for name in VARIABLES if (place := os.environ.get(name))}
    if not any(named.values()):
        return NONE
    texts = list(named.values())
    # The pack's SSL_CERT_FILE takes the place of the public authorities, which still hold on this machine.
    if "SSL_CERT_FILE" not in named and (public := ssl.get_default_verify_paths().cafile):
        texts.append(Path(public).read_bytes())
    found = dict.fromkeys(match[0] for text in dict.fromkeys(texts) for match in CERTIFICATE.finditer(text))
    return Certificates(b"\n".join([*found, b""]), {name: files.sha256(it) for name, it in named.items()})


def _read(variable: str, place: str) -> bytes:
    if variable == "SSL_CERT_DIR" or os.path.isdir(place):
        listed = [path for folder in place.split(":") for path in sorted(Path(folder).glob(HASHED_NAME))]
        return b"".join(path.read_bytes() for path in listed if path.is_file())
    try:
        text = Path(place).read_bytes()
        if CERTIFICATE.search(text):
            return text
        cause = "holds no certificate in PEM form"
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
    raise Refusal(Problem("bad_certificates", f"is named by {variable}, and {cause}", place))
