"""The command line and the environment, checked before anything is opened."""

import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple

from ts_core import cli
from ts_core.problems import Problem, Refusal
from ts_core.secrets import REFERENCE, is_placeholder, is_too_short
from ts_format import signing, witness, witness_route

SHORTEST_TOKEN = 16
PASSED_HEADERS = (
    *("accept", "content-type", "user-agent", "authorization", "api-key", "x-api-key", "x-goog-api-key"),
    *("anthropic-version", "anthropic-beta", "openai-organization", "openai-project"),
)
OWN_HEADERS = r"host|connection|upgrade|expect|content-length|\w+-encoding|proxy-.*|ts-witness-.*"


class WitnessOptions(NamedTuple):
    """`sets` are the operator's own headers, and `keys` the variables' values in them."""

    folder: Path
    upstream: str
    plan_sha256: str
    key: str
    token: str
    host: str
    port: int
    tls: ssl.SSLContext | None
    sets: dict[str, str]
    keys: list[str]
    passes: list[str]


def read(args: cli.Args) -> WitnessOptions:
    folder = Path(args.operand("LOG_DIR") or cli.misuse("name one LOG_DIR"))
    upstream, plan, key = (
        args.value(name) or cli.misuse(f"give {name}") for name in ("--upstream", "--plan", "--key")
    )
    # Each request brings its own query, and this one could hold a key.
    upstream = re.split("[?#]", upstream)[0].rstrip("/")
    if not witness.origin(upstream):
        cli.misuse("--upstream takes an http:// or https:// URL, with no user or password")
    if not re.fullmatch("[0-9a-f]{64}", plan := plan.strip().lower()):
        cli.misuse("--plan takes the 64 hexadecimal digits that begin the run's PLAN.sha256")
    host, port = _address(args.value("--listen", "127.0.0.1:8470"))
    tls = None if (cert := args.value("--cert")) is None else _tls(cert)
    if not (tls or witness_route.is_loopback(host) or args.flag("--behind-proxy")):
        cli.misuse(
            f"{host} is not loopback, so keys would travel in the clear; give --cert or --behind-proxy"
        )
    keys: list[str] = []
    sets = dict(_header(header, keys) for header in args.values("--header"))
    passes = sorted({*PASSED_HEADERS, *map(_header_name, args.values("--pass-header"))} - sets.keys())
    token = _token()
    # A key that cannot sign should show now, and not when the run is over.
    signing.sign(b"", key, "ts-witness-trial", unattended=True)
    return WitnessOptions(folder, upstream, plan, key, token, host, port, tls, sets, keys, passes)


def _token() -> str:
    token = os.environ.get(witness.TOKEN_VARIABLE, "").strip()
    if len(token) < SHORTEST_TOKEN or is_placeholder(token) or not re.fullmatch("[!-~]+", token):
        rule = f"at least {SHORTEST_TOKEN} random letters and digits, such as `openssl rand -hex 16` prints"
        raise Refusal(Problem("no_token", f"set {witness.TOKEN_VARIABLE} to {rule}"))
    return token


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host or not re.fullmatch("[0-9]{1,5}", port) or int(port) > 65535:
        cli.misuse(f"--listen takes HOST:PORT, such as 127.0.0.1:8470, not {text!r}")
    return host.strip("[]"), int(port)


def _tls(path: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(path, password="")
    except ssl.SSLError:
        message = "must hold the certificate chain and its private key, in PEM form and with no passphrase"
        raise Refusal(Problem("bad_certificate", message, path)) from None
    except OSError as error:
        raise Refusal(Problem("io", str(error.strerror), path)) from None
    return context


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name := name.strip().lower(), re.ASCII):
        cli.misuse("a header's name has only letters, digits, - and _")
    if re.fullmatch(OWN_HEADERS, name):
        cli.misuse(f"the header {name} can be neither set nor passed on")
    return name


def _header(header: str, keys: list[str]) -> tuple[str, str]:
    """Adds the variables' values to `keys`. No message repeats a value."""

    def value_of(found: re.Match[str]) -> str:
        if is_too_short(value := os.environ.get(found[1], "").strip()):
            raise Refusal(Problem("missing_secret", f"{found[1]} is not set, or is too short to be a key"))
        keys.append(value)
        return value

    name, _, template = header.partition(":")
    value = REFERENCE.sub(value_of, template.strip())
    if not re.fullmatch("[ -~]+", value):
        cli.misuse("--header takes 'NAME: ${VARIABLE}', in single quotes, and its value is one line of ASCII")
    return _header_name(name), value
