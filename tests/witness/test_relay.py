"""ts-witness alone, between a plain HTTP client and an endpoint."""

import base64
import gzip
import hashlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPException

from support.chat import ChatEndpoint, Response, failure
from support.commands import program, ts, write
from support.runs import wait_until
from support.witness import ANY_PLAN, TOKEN, WITH_TOKEN

KEY = "sk-provider-91f0c2d7e4"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def intent(**keys):
    return {"ts-witness-intent": json.dumps(keys)}


def test_it_refuses_to_start_unless_it_is_safe(witness):
    command = witness.command(witness.url)
    write("bad.pem", "no certificate")
    for words, env, cause in [
        ([], {"TS_WITNESS_TOKEN": ""}, "set TS_WITNESS_TOKEN"),
        ([], {"TS_WITNESS_TOKEN": "short"}, "at least 16"),
        (["--listen", "0.0.0.0:0"], {"TS_WITNESS_TOKEN": ""}, "give --cert or --behind-proxy"),
        (["--cert", "bad.pem"], {}, "bad.pem: must hold"),
        (["--header", "x-api-key: ${NOT_SET}"], {}, "NOT_SET is not set"),
        (["--pass-header", "TS-Witness-Token"], {}, "neither set nor passed on"),
    ]:
        assert cause in ts(*command, *words, env=WITH_TOKEN | env, status=2).stderr
    witness.key.unlink()
    assert "cannot sign" in ts(*command, env=WITH_TOKEN, status=2).stderr
    assert not witness.folder.exists()


def test_only_what_it_was_opened_for_is_passed_on_or_logged(witness):
    with ChatEndpoint() as endpoint:
        witness.start(endpoint.base_url)
        strangers = [
            witness.post("hello", path, token=token, method=method)
            for token in (None, TOKEN[:-1], TOKEN + "0", "é")
            for method, path in (("POST", "/v1/chat/completions"), ("POST", "/.witness/close"), ("GET", "/"))
        ]
        assert {(each.status, each.body) for each in strangers} == {(401, b"the token is missing or wrong")}
        outside = [
            "/",
            "/v10/a",
            "/v1/../a",
            "/v1/%2e%2e/a",
            "/v1/a%2f..%2f..",
            "/v1/%252e%252e/",
            "/v1/..;/a",
        ]
        for path in [*outside, f"{endpoint.base_url}/a", f"//127.0.0.1:{endpoint.port}/v1/a"]:
            assert witness.post("hello", path).status == 421, path
        for body, path, headers, status in [
            ("hello", "/v1/$%7BA%7D/a", intent(secrets={"A": ".."}), 421),
            ("hello", "/v1/a", intent(plan_sha256="cd" * 32), 421),
            ("hello", "/v1/a", intent(url=f"{witness.url}/v1/a"), 421),
            ("hello", "/v1/v1/a", intent(url=f"{endpoint.base_url}/a"), 421),
            ("hello", "/v1/a", intent(headers=["x-shop"]), 400),
            ("hello", "/v1/a", {"ts-witness-intent": "{"}, 400),
            ("hello", "/v1/a", {"ts-witness-purpose": "é"}, 400),
            (b'{"a": {"model": 1, "mod\\u0065l": 2}}', "/v1/a", {}, 400),
            (gzip.compress(b"{}"), "/v1/a", {"content-encoding": "gzip"}, 415),
            (b"", "/v1/a", {"content-length": str(65 << 20)}, 413),
        ]:
            response = witness.post(body, path, headers)
            assert (response.status, response.getheader("ts-witness-line")) == (status, None), response.body
        assert witness.post("hello", method="PUT").status == 405
        assert endpoint.requests == []
        assert [line["event"] for line in witness.lines()] == ["opened", "started"]
        assert witness.post("hello", headers=intent(plan_sha256=ANY_PLAN)).status == 200


def test_the_log_has_the_documented_hashes_and_nothing_readable(witness):
    with ChatEndpoint() as elsewhere:
        replies = {
            "confidential": Response(b' {"b": [1.50, "a classified  reply"],\n"a": null}\n'),
            "packed": Response(gzip.compress(b"not JSON "), headers={"Content-Encoding": "gzip"}),
            "bomb": Response(gzip.compress(bytes(17 << 20), 1), headers={"Content-Encoding": "gzip"}),
            "moved": Response(b"", 307, {"Location": elsewhere.base_url, "Set-Cookie": "a=b"}),
            "cut": Response(b"half of it", send=4),
            "echo": failure(401, f"Incorrect key: {KEY}"),
            "escaped": Response(json.dumps(KEY).replace("-", "\\u002d").encode()),
        }
        with ChatEndpoint(lambda request: replies[request.prompt]) as endpoint:
            words = ["--header", "Authorization: Bearer ${KEY}", "--pass-header", "X-Shop"]
            witness.start(f"{endpoint.base_url}?key=in-the-upstream", ANY_PLAN, *words, env={"KEY": KEY})
            headers = {
                "authorization": "the client's",
                "x-shop": "7",
                "x-answer": "Paris",
                "ts-witness-purpose": "0a",
            }
            headers |= intent(secrets={"Q": "query/key"})
            got = {name: witness.post(name, "/v1/a?key=$%7BQ%7D", headers) for name in replies}
        assert elsewhere.requests == []
    first, last = endpoint.requests[0], endpoint.requests[-1]
    assert first.path == "/v1/a?key=query%2Fkey"
    assert (first.headers["authorization"], first.headers["x-shop"]) == (f"Bearer {KEY}", "7")
    assert not [name for name in last.headers if name in ("x-answer", "cookie") or "witness" in name]
    assert [each.status for each in got.values()] == [200, 200, 502, 307, 502, 401, 422]
    assert (got["confidential"].body, got["packed"].body) == (replies["confidential"].body, b"not JSON ")
    assert b"withheld" in got["echo"].body and got["escaped"].body == got["echo"].body
    assert witness.lines("asked")[0]["request"] == sha256(
        b'POST /v1/a?key=$%7BQ%7D\n0a\n{"text":"confidential"}'
    )
    bodies = [b'{"b":[1.50,"a classified  reply"],"a":null}', b"not JSON ", b"", *[got["echo"].body] * 2]
    assert [line["reply"] for line in witness.lines("answered")] == [*map(sha256, bodies)]
    assert len(witness.lines("failed")) == 2
    witness.kill()
    assert witness.start(endpoint.base_url).post("the upstream is gone").status == 503

    with socket.create_connection(("127.0.0.1", witness.port)) as malformed:
        malformed.sendall(f"POST /v1/a HTTP/1.1\r\nconfidential {KEY}\r\n\r\n".encode())
        assert b" 400 " in malformed.recv(100)
    witness.close()
    witness.kill()
    everything = witness.said + "".join(path.read_text() for path in witness.folder.iterdir())
    for secret in (KEY, TOKEN, "confidential", "classified", "query", "in-the-upstream", "the client's"):
        assert secret not in everything


def test_a_kill_under_load_loses_no_line_that_was_acted_on(witness):
    def ask(number):
        with suppress(OSError, HTTPException):
            return sha256(witness.post(f"q{number}").body)

    def hashed(request):
        return sha256(b'POST /v1/chat/completions\n\n{"text":"%s"}' % request.prompt.encode())

    with ChatEndpoint(lambda request: Response(request.prompt.encode())) as endpoint:
        witness.start(endpoint.base_url)
        busy = ts(*witness.command(endpoint.base_url), env=WITH_TOKEN, status=2)
        assert "another witness is writing" in busy.stderr
        with ThreadPoolExecutor(16) as pool:
            asked = pool.map(ask, range(300))
            wait_until(lambda: len(endpoint.requests) >= 40)
            witness.kill()
            received = set(asked) - {None}
        with (witness.folder / "log.jsonl").open("ab") as log:
            log.write(b'{"event":"asked","utc":"' + b"9" * 2000)
        other = ts(*witness.command(endpoint.base_url, "cd" * 32), env=WITH_TOKEN, status=2)
        assert f"is the log of the plan {ANY_PLAN}" in other.stderr
        witness.start(endpoint.base_url)
        line = int(witness.post("afterwards").getheader("ts-witness-line"))
    assert witness.lines()[line - 1]["request"] == hashed(endpoint.requests[-1])
    assert {*map(hashed, endpoint.requests)} <= {line["request"] for line in witness.lines("asked")}
    assert received and received <= {line["reply"] for line in witness.lines("answered") if line["delivered"]}


def test_what_cannot_be_recorded_is_refused_until_there_is_room(witness):
    def leave_room(size):
        limit = (witness.folder / "log.jsonl").stat().st_size + size
        ts(program("prlimit"), f"--pid={witness.process.pid}", f"--fsize={limit}:")

    with ChatEndpoint() as endpoint:
        witness.start(endpoint.base_url)
        leave_room(20)
        assert [witness.post("not sent").status, witness.close().status] == [503, 503]
        leave_room(150)
        unrecorded = witness.post("not handed back")
        assert (unrecorded.status, unrecorded.body) == (503, b"it cannot write its log")
        leave_room(1 << 20)
        assert witness.post("whole").status == 200
    assert [request.prompt for request in endpoint.requests] == ["not handed back", "whole"]
    assert [line["event"] for line in witness.lines()] == ["opened", "started", "asked", "asked", "answered"]
    witness.kill()
    assert "refusing until it can be written" in witness.said and "recording again" in witness.said


def test_a_reply_is_delivered_only_if_the_log_says_so_and_a_log_is_signed_once(witness):
    go = {"half closed": threading.Event(), "late": threading.Event()}
    with ChatEndpoint(lambda request: go[request.prompt].wait() and "the answer") as endpoint:
        witness.start(endpoint.base_url)
        gone, late = map(witness.send, go)
        wait_until(lambda: len(endpoint.requests) == 2)
        gone.sock.shutdown(socket.SHUT_WR)
        assert gone.sock.recv(1000) == b""
        go["half closed"].set()
        wait_until(lambda: b"answered" in (witness.folder / "log.jsonl").read_bytes())
        closed = witness.close()
        go["late"].set()
        assert late.getresponse().status == 410
        witness.kill()
        (witness.folder / "log.jsonl.sig").unlink()
        witness.start(endpoint.base_url)
        assert witness.post("more").status == 410
        assert len(endpoint.requests) == 2
    assert witness.close().body == closed.body == (witness.folder / "log.jsonl").read_bytes()
    assert [line["delivered"] for line in witness.lines("answered")] == [False]
    signature = write("log.sig", base64.b64decode(closed.getheader("ts-witness-signature")).decode())
    verify = ["ssh-keygen", "-Y", "verify", "-f", witness.signers, "-I", "witness-key@example.org"]
    ts(*verify, "-n", "evidence-witness", "-s", signature, stdin=f"{sha256(closed.body)}\n")
    witness.process.terminate()
    assert witness.process.wait() == 0


def with_limits(**limits):
    """The variables for a witness that has other limits on connections."""
    write("hook/sitecustomize.py", f"from ts_witness import listener\nvars(listener).update({limits})")
    return {"PYTHONPATH": "hook"}


def test_connections_without_the_token_give_way_to_those_with_it(witness):
    with ChatEndpoint() as endpoint, ExitStack() as held:
        witness.start(endpoint.base_url, env=with_limits(MAX_REQUESTS=3, STRANGER_S=3600))
        address = ("127.0.0.1", witness.port)
        strangers = [held.enter_context(socket.create_connection(address, 120)) for _ in range(3)]
        assert witness.post("hello").status == 200
        assert strangers[0].recv(1) == b""
        strangers[1].sendall(b"GET / HTTP/1.1\r\nHost: w\r\n\r\n")
        assert b" 401 " in strangers[1].recv(100)


def test_a_connection_that_shows_no_token_is_dropped_in_the_end(witness):
    witness.start(witness.url, env=with_limits(STRANGER_S=0))
    with socket.create_connection(("127.0.0.1", witness.port), 120) as stranger:
        assert stranger.recv(1) == b""
