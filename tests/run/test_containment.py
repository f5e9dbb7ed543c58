"""What a pack can see and reach, in every runtime."""

import pytest

from support.commands import read_rows, write
from support.runs import REACHES_ITS_SYSTEM, also_uncontained
from support.servers import Web, certificate


def test_a_pack_reaches_its_declared_server_and_no_other(runtime):
    with Web("declared") as declared, Web("other") as other:
        run = runtime.freeze(
            f"""
            import socket
            report(
                declared=fetch("{declared.url}/private/path", b"question"),
                other=fetch("{other.url}/"),
                tunnel=to_gate("CONNECT {other.address} HTTP/1.1\\r\\n\\r\\n"),
                direct=attempted(lambda: socket.create_connection(("127.0.0.1", {declared.port})).close()),
            )
            """,
            manifest=REACHES_ITS_SYSTEM,
            system={"params": {"base_url": declared.url}},
        )
        done = run.run()
    facts = run.facts()
    assert facts["declared"] == [200, "declared"]
    assert facts["other"][0] == 403
    assert facts["tunnel"].startswith("HTTP/1.1 403")
    assert facts["direct"] == "ConnectionRefusedError"
    assert [asked.body for asked in declared.asked] == [b"question"]
    assert other.asked == []
    assert f"refused a connection to {other.address}" in done.stderr

    contacts = {contact["port"]: contact for contact in run.environment()["packs"][0]["contacts"]}
    assert (contacts[other.port]["allowed"], contacts[other.port]["connections"]) == (False, 2)
    assert contacts[declared.port]["allowed"]
    assert contacts[declared.port]["bytes_sent"] > len("question")
    assert contacts[declared.port]["bytes_received"] > len("declared")
    assert len(read_rows(run.folder() / "gate.jsonl")) == 4
    assert "private/path" not in (run.folder() / "gate.jsonl").read_text()


def test_an_empty_egress_reaches_nothing_that_the_plan_names(runtime):
    with Web() as named, Web() as other:
        run = runtime.freeze(
            f'report(statuses=[fetch(url)[0] for url in ("{named.url}", "{other.url}")])',
            system={"params": {"base_url": named.url}},
        )
        run.run()
    assert run.facts()["statuses"] == [403, 403]
    assert named.asked == other.asked == []


@also_uncontained
def test_https_passes_through_the_gate(runtime, tmp_path):
    tls, trusted = certificate(tmp_path)
    with Web("x" * 3_000_000, tls=tls) as server:
        run = runtime.freeze(
            f"""
            import ssl
            context = ssl.create_default_context(cafile=INPUT + "/ca.pem")
            status, text = fetch("{server.url}", b"y" * 3_000_000, context)
            report(status=status, size=len(text))
            """,
            manifest=REACHES_ITS_SYSTEM,
            system={"params": {"base_url": server.url}},
            inputs={"ca.pem": trusted.name},
        )
        run.run()
    assert run.facts() == {"status": 200, "size": 3_000_000}
    assert server.asked[0].body == b"y" * 3_000_000


def test_a_pack_has_no_privileges_and_writes_only_where_it_should(runtime, tmp_path):
    write("data/one.txt", "pinned")
    outside = write(tmp_path / "outside.txt", "the operator's")
    run = runtime.freeze(
        f"""
        status = dict(line.split(":", 1) for line in open("/proc/self/status"))
        places = ["/new", "/app/new", "/usr/new", "/input/new", "/input/data/one.txt"]
        places += ["/tmp/new", "/output/new"]
        report(
            writable=[place for place in places if attempted(lambda: open(place, "a").close()) is None],
            input=open("/input/data/one.txt").read(),
            outside=os.path.exists("{outside}"),
            root=os.getuid() == 0,
            capabilities=[int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")],
            no_new_privileges=int(status["NoNewPrivs"]),
            routed=len(open("/proc/net/route").readlines()) > 1,
            inherited="OPERATORS_VARIABLE" in os.environ,
        )
        """,
        inputs={"data": "data"},
    )
    run.run(env={"OPERATORS_VARIABLE": "1"})
    assert run.facts() == {
        "writable": ["/tmp/new", "/output/new"],
        "input": "pinned",
        "outside": False,
        "root": False,
        "capabilities": [0, 0, 0],
        "no_new_privileges": 1,
        "routed": runtime.name == "kubernetes",  # there a network policy bars the way
        "inherited": False,
    }
    assert run.environment()["contained"] is True
    assert run.attempt()["containment"]["runtime"] == runtime.name
    assert run.leftovers() == []


@also_uncontained
def test_a_process_that_the_pack_leaves_behind_is_ended(runtime):
    run = runtime.freeze("os.fork() or hang()\nrows(3)")
    run.run()
    assert len(run.rows()) == 3
    assert run.leftovers() == []


@pytest.mark.parametrize("runtime", ["uncontained"], indirect=True)
def test_an_uncontained_run_says_so(runtime):
    run = runtime.freeze("rows(3)")
    assert "NOT CONTAINED" in run.run().stdout
    assert run.environment()["contained"] is False
    assert run.attempt()["containment"]["limits"]["memory"] == "absent"
