"""What a witness, its clients and the audit must agree on. docs/reference/witness.md has the reasons."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlsplit

import msgspec

from ts_core.files import sha256
from ts_format import layout

TOKEN_VARIABLE, PLAN_VARIABLE = "TS_WITNESS_TOKEN", "TS_PLAN_SHA256"
TOKEN_HEADER, INTENT_HEADER, PURPOSE_HEADER = "ts-witness-token", "ts-witness-intent", "ts-witness-purpose"
LINE_HEADER, SIGNATURE_HEADER = "ts-witness-line", "ts-witness-signature"
CLOSE_PATH = "/.witness/close"
NAMESPACE = "evidence-witness"
SECRET_IN_TARGET = re.compile(r"\$%7B(\w+)%7D")


class Intent(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a client believes, so that a witness of something else refuses before anything is logged.

    `url` is the true one, and `headers` must all arrive. `secrets` fill each `${NAME}` in the target.
    """

    plan_sha256: str = ""
    url: str = ""
    headers: list[str] = []
    secrets: dict[str, str] = {}


def target(url: str) -> str:
    """The path and query, as a witness is sent them. A secret stays `${NAME}`, with its braces encoded."""
    parts = urlsplit(url)
    return quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), "%/?:@!$&'()*+,;=")


def with_secrets(target: str, secrets: Mapping[str, str]) -> str:
    return SECRET_IN_TARGET.sub(
        lambda found: quote(secrets[found[1]], "") if found[1] in secrets else found[0], target
    )


def origin(url: str) -> tuple[str, str, int] | None:
    """Scheme, host and port, or None if this is no plain HTTP or HTTPS address."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        pass
    return None


def is_under(target: str, upstream_path: str) -> bool:
    """Whether a path stays within the upstream's, however a server reads its dots and slashes."""
    path = target.partition("?")[0]
    climbs = re.search(r"[/\\]\.\.([/\\;]|$)", unquote(unquote(path)))
    return not climbs and f"{path}/".startswith(upstream_path.rstrip("/") + "/")


def covers(upstream: str, url: str) -> bool:
    """Whether a witness of this upstream is the way to that URL."""
    same_host = origin(upstream) is not None and origin(upstream) == origin(url)
    return same_host and is_under(target(url), target(upstream))


def canonical(body: bytes) -> bytes:
    """JSON without the white space between its tokens. Any other body stays as it is."""
    try:
        return msgspec.json.format(body, indent=-1)
    except (msgspec.DecodeError, RecursionError):
        return body


def request_hash(target: str, purpose: str, body: bytes) -> str:
    return sha256(b"POST %s\n%s\n%s" % (target.encode(), purpose.encode(), canonical(body)))


def reply_hash(body: bytes) -> str:
    return sha256(canonical(body))


def signed_message(log_sha256: str) -> bytes:
    return f"{log_sha256}\n".encode()


def secrets_of(secrets: list[str], witness_url: str | None) -> list[str]:
    """The variables that a system needs: its own, and the token if it has a witness."""
    return [*secrets, TOKEN_VARIABLE] if witness_url else secrets


def log_name(witness_url: str) -> str:
    """Where a run keeps the log of the witness that its plan names so. The signature has `.sig` added."""
    tag = sha256(witness_url.rstrip("/").encode())[:12]
    return f"{layout.ATTESTATIONS}/witness-{tag}.jsonl"
