"""The gate's own decisions. They are the same code in every runtime."""

import base64
import ipaddress
import socketserver
import threading

import pytest

from support.cluster import ADDRESS as CLUSTER_ADDRESS
from support.commands import read_rows, ts
from support.runs import REACHES_ITS_SYSTEM
from support.servers import Web, certificate
from ts_core import files, proxies
from ts_format import witness_route
from ts_run.attempt import certificates
from ts_run.gate import routes


def freeze(sandbox, code, url, **pack):
    return sandbox.freeze(code, manifest=REACHES_ITS_SYSTEM, system={"params": {"base_url": url}}, **pack)


def test_a_manifest_alone_cannot_open_the_operators_machine(sandbox):
    with Web() as server:
        hosts = [f"{host}:{server.port}" for host in ("127.0.0.1", "localhost")]
        code = f"report(answers=[fetch('http://' + host) for host in {hosts}])"
        run = sandbox.freeze(code, manifest={"network": {"egress": hosts}})
        run.run()
    assert [status for status, _ in run.facts()["answers"]] == [403, 403]
    assert all("private address" in text for _, text in run.facts()["answers"])
    assert server.asked == []


@pytest.mark.parametrize(
    ("address", "public"),
    [
        *((it, True) for it in ("8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808")),
        *((it, False) for it in ("10.0.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1")),
        *((it, False) for it in ("fd00::1", "fe80::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1")),
        *((it, False) for it in ("2002:a00:1::", "::10.0.0.1")),
    ],
)
def test_which_addresses_are_public(address, public):
    assert routes.is_public(ipaddress.ip_address(address)) is public


def test_a_plain_request_is_rewritten_for_its_host(sandbox):
    with Web() as server:
        request = (
            f"POST http://LOCALHOST.:{server.port}?a=1 HTTP/1.1\r\nHost: other.example\r\n"
            "Connection: keep-alive\r\n"
            "Proxy-Authorization: x\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
            "3;note\r\none\r\n3\r\ntwo\r\n0\r\n\r\n"
        )
        run = freeze(sandbox, f"report(answer=to_gate({request!r}))", f"http://localhost:{server.port}")
        run.run()
    interim, head, body = run.facts()["answer"].split("\r\n\r\n")
    assert (interim, body) == ("HTTP/1.1 100 Continue", "hello")
    assert head.endswith("Connection: close")
    (asked,) = server.asked
    assert (asked.target, asked.body) == ("/?a=1", b"onetwo")
    assert (asked.headers["Host"], asked.headers["Connection"]) == (f"localhost:{server.port}", "close")
    assert "Proxy-Authorization" not in asked.headers


def test_a_malformed_request_goes_nowhere(sandbox):
    with Web() as server:
        first = f"POST {server.url}/ HTTP/1.1\r\n"
        requests = [
            "GET / HTTP/1.1\r\n\r\n",
            "nonsense\r\n\r\n",
            "CONNECT 127.0.0.1:99999 HTTP/1.1\r\n\r\n",
            first + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
            first + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
            first + "A: b\nContent-Length: 2\r\n\r\n",
        ]
        code = f"report(answers=[to_gate(it) for it in {requests!r}])"
        run = freeze(sandbox, code, server.url)
        run.run()
    assert [answer[:12] for answer in run.facts()["answers"]] == ["HTTP/1.1 400"] * len(requests)
    assert server.asked == []


def test_a_host_that_is_down_is_named_to_the_pack_and_the_operator(sandbox):
    server = Web()
    with server.socket:
        server.socket.shutdown(2)  # the port stays ours, and nothing listens on it
        run = freeze(sandbox, f"report(answer=fetch('{server.url}', b'x' * 3_000_000))", server.url)
        done = run.run()
    assert run.facts()["answer"][0] == 502
    assert f"cannot reach {server.address}: connection refused" in done.stderr
    assert read_rows(run.folder() / "gate.jsonl")[1]["error"] == "connection refused"


def test_a_tunnel_carries_and_counts_every_byte_in_order_whether_or_not_the_reader_keeps_up(sandbox):
    class Echo(socketserver.BaseRequestHandler):
        def handle(self):
            while data := self.request.recv(50_000):
                self.request.sendall(data)

    with socketserver.TCPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"127.0.0.1:{server.server_address[1]}"
        code = f"""
            import socket, threading
            gate, data = socket.create_connection(("127.0.0.1", 3128)), os.urandom(20_000_000)
            gate.sendall(b"CONNECT {address} HTTP/1.1\\r\\n\\r\\n")
            gate.recv(100)
            for byte in b"0123456789":
                gate.sendall(bytes([byte]))
                assert gate.recv(1)[0] == byte
            threading.Thread(target=lambda: (gate.sendall(data), gate.shutdown(socket.SHUT_WR))).start()
            report(same=b"".join(iter(lambda: gate.recv(500), b"")) == data)
        """
        run = freeze(sandbox, code, f"http://{address}")
        run.run()
    assert run.facts() == {"same": True}
    (contact,) = run.attempt()["contacts"]
    assert (contact["connections"], contact["bytes_sent"], contact["bytes_received"]) == (
        1,
        *[20_000_010] * 2,
    )


def test_many_requests_pass_beside_a_download_that_nobody_reads(runtime):
    with Web() as server, Web("x" * 30_000_000) as large:
        code = f"""
            import concurrent.futures, urllib.request
            stalled = urllib.request.urlopen("{large.url}")
            with concurrent.futures.ThreadPoolExecutor(32) as pool:
                report(answers=list(pool.map(fetch, ["{server.url}"] * 200)))
        """
        manifest = {"network": {"egress": ["{system_under_test.base_url}", "{system_under_test.large}"]}}
        system = {"params": {"base_url": server.url, "large": large.url}}
        run = runtime.freeze(code, manifest=manifest, system=system)
        run.run()
    assert run.facts()["answers"] == [[200, "hello"]] * 200
    events = [line["event"] for line in read_rows(run.folder() / "gate.jsonl")]
    assert events.count("open") == events.count("close") == 201


@pytest.mark.parametrize(
    ("runtime", "secure_proxy", "variable"),
    [
        ("sandbox", True, "REQUESTS_CA_BUNDLE"),
        ("uncontained", False, "SSL_CERT_FILE"),
        ("docker", False, "REQUESTS_CA_BUNDLE"),
        pytest.param("kubernetes", False, "SSL_CERT_FILE", marks=pytest.mark.cluster),
    ],
    indirect=["runtime"],
)
def test_a_companys_proxy_and_authority_hold_for_a_pack(
    runtime, monkeypatch, tmp_path, secure_proxy, variable
):
    tls, trusted = certificate(tmp_path)
    trusted.write_text(trusted.read_text() + (tmp_path / "key.pem").read_text())
    code = """
        assert "PRIVATE KEY" not in open(os.environ["REQUESTS_CA_BUNDLE"]).read()
        report(answer=fetch("https://api.example/"), other=fetch("https://other.example/")[0])
    """
    run = freeze(runtime, code, "https://api.example/v1")
    for name in certificates.VARIABLES:
        monkeypatch.delenv(name, raising=False)
    assert f"absent.pem: is named by {variable}" in run.run(env={variable: "absent.pem"}, status=2).stderr
    with Web(tls=tls) as server, Web(tunnel_to=server.port, tls=tls if secure_proxy else None) as proxy:
        url = proxy.url.replace("//", "//ann:p%40ssword@")
        run.run(env={"HTTPS_PROXY": url, "NO_PROXY": CLUSTER_ADDRESS, variable: str(trusted)})
    assert run.facts() == {"answer": [200, "hello"], "other": None}
    (asked,) = proxy.asked
    assert asked.target == "api.example:443"
    assert asked.headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"ann:p@ssword").decode()
    assert b"ssword" not in run.everything()
    assert run.attempt()["certificates"] == {variable: files.sha256_file(trusted)}
    assert run.leftovers() == []


def test_the_gate_answers_for_itself_without_a_record(sandbox):
    run = sandbox.freeze(r"report(answer=to_gate('OPTIONS * HTTP/1.1\r\n\r\n'))")
    run.run()
    assert run.facts()["answer"].startswith("HTTP/1.1 204")
    assert (run.folder() / "gate.jsonl").read_text() == ""


def test_too_few_open_files_are_named_as_the_cause_and_the_rows_are_kept(sandbox):
    with Web() as server:
        code = f"""
            import socket
            RESUME or row(1)
            held = [socket.create_connection(("127.0.0.1", 3128)) for _ in range(100)]
            for gate in held:
                gate.sendall(b"CONNECT {server.address} HTTP/1.1\\r\\n\\r\\n")
            assert all(b" 200 " in gate.recv(100) for gate in held)
            row(2)
        """
        manifest = {"network": {"egress": [server.address]}, "resumes": True}
        run = sandbox.freeze(code, manifest=manifest, system={"params": {"base_url": server.url}})
        assert "only 200 files open" in ts("sh", "-c", "ulimit -n 200; ts-run run", status=1).stderr
        ts("sh", "-c", "ulimit -S -n 200; ts-run run")
    assert [run.attempt()[key] for key in ("ending", "rows", "counted")] == ["open_files", 1, True]
    assert len(run.rows()) == 2


def test_a_second_request_cannot_ride_along_to_the_operators_proxy(sandbox):
    code = r"""
        import socket
        with socket.create_connection(("127.0.0.1", 3128)) as gate:
            gate.sendall(
                b"POST http://api.example/a HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"
                b"GET http://other.example/b HTTP/1.1\r\n\r\n"
            )
            gate.shutdown(socket.SHUT_WR)
            report(answer=gate.makefile().read())
    """
    run = freeze(sandbox, code, "http://api.example")
    with Web("proxied", tunnel_to=1) as proxy:
        run.run(env={"http_proxy": proxy.address})
    assert run.facts()["answer"].count("proxied") == 1
    assert [(asked.target, asked.body) for asked in proxy.asked] == [("http://api.example/a", b"hi")]


def test_a_proxy_that_refuses_is_reported_and_loopback_goes_round_it(sandbox):
    with Web() as local, Web() as proxy:
        manifest = {"network": {"egress": ["{system_under_test.base_url}", "{system_under_test.local}"]}}
        system = {"params": {"base_url": "https://api.example", "local": local.url}}
        code = f"fetch('https://api.example')\nreport(local=fetch('{local.url}'))"
        run = sandbox.freeze(code, manifest=manifest, system=system)
        done = run.run(env={"HTTPS_PROXY": proxy.url, "HTTP_PROXY": proxy.url})
    assert "cannot reach api.example:443: your proxy answered 407" in done.stderr
    assert run.facts()["local"] == [200, "hello"]
    assert len(proxy.asked) == 1


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("api.corp.example", "other.example, .corp.example", True),
        ("api.corp.example", "*.corp.example", True),
        ("corp.example", "CORP.example:443", True),
        ("corp.example", "corp.example:8443", False),
        ("notcorp.example", "corp.example", False),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("11.1.2.3", "10.0.0.0/8", False),
        ("api.example", "*", True),
        ("api.example", "", False),
        ("localhost", "", True),
        ("::1", "", True),
    ],
)
def test_no_proxy_means_the_same_to_the_gate_and_the_witness(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:8080")
    assert proxies.goes_direct(host, 443) is direct
    url = f"https://[{host}]" if ":" in host else f"https://{host}/v1"
    assert witness_route.tunnel_for(url) == (None if direct else "http://proxy.example:8080")
