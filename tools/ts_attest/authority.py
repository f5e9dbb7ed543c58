"""Get a timestamp from an RFC 3161 authority, and check it before it is kept."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import signing
from ts_verify import ts_verify

TIMEOUT_S = 30


class Stamp(NamedTuple):
    reply: bytes
    time: str


def stamp(message: bytes, url: str) -> Stamp:
    ask = ["openssl", "ts", "-query", "-digest", files.sha256(message), "-sha256", "-cert"]
    query = signing.output(ask, "cannot make a timestamp request")
    reply = _post(url, query)
    with tempfile.TemporaryDirectory() as scratch:
        return Stamp(reply, _checked_time(Path(scratch), query, reply))


def _post(url: str, query: bytes) -> bytes:
    """`http.client` follows no redirect and uses no proxy, so only the named host is contacted."""
    import base64
    import http.client
    from urllib.parse import unquote, urlsplit

    headers = {"Content-Type": "application/timestamp-query", "Accept": "application/timestamp-reply"}
    try:
        parts = urlsplit(url)
        if not parts.hostname:
            raise ValueError("its URL has no host")
        if parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        connect = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        connection = connect(parts.hostname, parts.port or connect.default_port, timeout=TIMEOUT_S)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        connection.request("POST", target, query, headers)
        with connection.getresponse() as response:
            reply = response.read(ts_verify.MAX_ATTESTATION_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _refusal(f"cannot be reached: {error}") from None
    if response.status != 200:
        moved = response.getheader("Location")
        raise _refusal(f"answered HTTP {response.status}" + (f", and points to {moved}" if moved else ""))
    if len(reply) > ts_verify.MAX_ATTESTATION_BYTES:
        raise _refusal("sent more than a timestamp")
    return reply


def _checked_time(scratch: Path, query: bytes, reply: bytes) -> str:
    """An authority answers 200 to a request that it rejects, so the reply is checked at once.

    Whom to trust is the auditor's choice. This shows that it is granted, is signed by the certificate that
    it carries, and answers this request. `ts -verify` would need -partial_chain, which LibreSSL lacks.
    """
    answer = scratch / "reply.tsr"
    answer.write_bytes(reply)
    if not (time := ts_verify.stated_time(ts_verify.Attestation(answer.name, reply, str(answer)))):
        raise _refusal("did not grant a timestamp")
    failure = "the authority's reply does not hold"
    token = signing.output(["openssl", "ts", "-reply", "-in", str(answer), "-token_out"], failure)
    signed = signing.output(["openssl", "smime", "-verify", "-noverify", "-inform", "DER"], failure, token)
    # A request's DER ends with the digest, the nonce, and three bytes that ask for the certificate.
    digest_end = 7 + query[6]
    if query[digest_end - 32 : digest_end] not in signed or query[digest_end:-3] not in signed:
        raise Refusal(Problem("attest_failed", f"{failure}: it answers another request"))
    return time


def _refusal(what: str) -> Refusal:
    return Refusal(Problem("no_timestamp", f"the timestamp authority {what}"))
