"""Close the log of each witness that a finished run's plan names, and keep it in the run."""

import base64
import http.client
import os
import urllib.request
from pathlib import Path
from typing import NamedTuple

import msgspec

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import witness, witness_route
from ts_format.reader import Run, open_run
from ts_format.witness_log import LogReader

TIMEOUT_S = 120
MAX_LOG_BYTES = 16 << 30


class Fetched(NamedTuple):
    witness: str
    log: str
    sha256: str
    requests: int


def fetch_all(folder: str) -> list[Fetched]:
    """A log that is there already is kept, so a command that failed half way can be run again."""
    run = open_run(folder)
    if run.sealed:
        raise Refusal(Problem("sealed", "is sealed already; a witness's log is fetched before that", folder))
    if not (urls := list(run.lock.witnesses()) if run.lock else []):
        raise Refusal(Problem("no_witness", "has no frozen plan that names a witness", folder))
    _ = run.environment  # closing cannot be undone, so the run must be finished
    for url in urls:
        if not run.exists(witness.log_name(url)):
            _fetch(run, url)
    return [_described(run, url) for url in urls]


def _fetch(run: Run, url: str) -> None:
    path = run.path / witness.log_name(url)
    try:
        with _ask_to_close(url, str(run.plan_sha256)) as response:
            if response.status != 200 or witness.SIGNATURE_HEADER not in response.headers:
                said = " ".join(response.read(300).decode(errors="replace").split())
                raise _refusal(url, f"answered HTTP {response.status}: {said}")
            signature = base64.b64decode(response.headers[witness.SIGNATURE_HEADER])
            if response.length is None or response.length > MAX_LOG_BYTES:
                raise _refusal(url, f"sent a log of no stated size, or of over {MAX_LOG_BYTES >> 30} GiB")
            path.parent.mkdir(exist_ok=True)
            with files.writing(path, replace=False) as file:
                while block := response.read(1 << 20):
                    file.write(block)
                if response.length:
                    raise _refusal(url, "broke off; run the command again")
                files.write(Path(f"{path}.sig"), signature)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _refusal(url, f"did not hand over its log: {getattr(error, 'reason', error)}") from None


def _ask_to_close(url: str, plan_sha256: str) -> http.client.HTTPResponse:
    token = os.environ.get(witness.TOKEN_VARIABLE, "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Refusal(Problem("missing_secret", f"set {witness.TOKEN_VARIABLE} to the witness's token"))
    intent = msgspec.json.encode(witness.Intent(plan_sha256)).decode()
    headers = {witness.TOKEN_HEADER: token, witness.INTENT_HEADER: intent}
    # With only these handlers no redirect is followed, which would take the token elsewhere.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    if proxy := witness_route.tunnel_for(url):
        opener.add_handler(urllib.request.ProxyHandler({"https": proxy}))
    request = urllib.request.Request(url + witness.CLOSE_PATH, b"", headers)
    response: http.client.HTTPResponse = opener.open(request, timeout=TIMEOUT_S)
    return response


def _described(run: Run, url: str) -> Fetched:
    name = witness.log_name(url)
    with run.open(name) as file:
        log = LogReader(file, run.place(name))
        log.read_to_end()
    if not log.closed or log.opened.plan_sha256 != run.plan_sha256:
        raise Refusal(Problem("bad_witness_log", "is not a closed log of this plan", run.place(name)))
    return Fetched(url, run.place(name), run.sha256(name), log.requests)


def _refusal(url: str, what: str) -> Refusal:
    return Refusal(Problem("no_witness_log", f"the witness {url} {what}"))
