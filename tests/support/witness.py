"""A ts-witness on loopback, and plans that name it."""

import http.client
import json
import socket
import subprocess
from pathlib import Path

from support import forgery
from support.attestation import ssh_key
from support.commands import environment, read_rows, write_rows

TOKEN = "7c1e9a40d2b86f35a1c4"
WITH_TOKEN = {"TS_WITNESS_TOKEN": TOKEN}
ANY_PLAN = "ab" * 32


def reserved_port():
    """A socket that is bound and does not listen keeps its port from others, and not from a witness."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    return reserved


class Witness:
    """Its address is known before it starts, since the plan that it is started for names it."""

    def __init__(self, name="witness", scheme="http"):
        self.key, self.signers = ssh_key(f"{name}-key", 'namespaces="evidence-witness"')
        self.folder = Path(f"{name}-log").resolve()
        self._reserved = reserved_port()
        self.port = self._reserved.getsockname()[1]
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.process, self.said = None, ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._reserved.close()

    def command(self, upstream, plan=ANY_PLAN):
        """`plan` is a hash, or a run directory."""
        plan = (plan / "PLAN.sha256").read_text()[:64] if isinstance(plan, Path) else plan
        return ["ts-witness", "--upstream", upstream, "--plan", plan, "--key", self.key, self.folder]

    def start(self, upstream, plan=ANY_PLAN, *words, env=None):
        argv = [*self.command(upstream, plan), "--listen", f"127.0.0.1:{self.port}", *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.process = subprocess.Popen(argv, env=environment(WITH_TOKEN | (env or {})), **pipes)
        while not self.said.endswith(f" at {self.url}\n"):
            line = self.process.stdout.readline()
            assert line, self.said
            self.said += line
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.said += self.process.communicate()[0] + "(killed)\n"
            self.process = None
            assert "Traceback" not in self.said, self.said

    def lines(self, event=None):
        return [line for line in read_rows(self.folder / "log.jsonl") if event in (None, line["event"])]

    def send(self, body, path="/v1/chat/completions", headers=None, *, token=TOKEN, method="POST"):
        """The connection, on which the response has not been read yet."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        body = body if isinstance(body, bytes) else json.dumps({"text": body}).encode()
        connection.request(
            method, path, body, ({"ts-witness-token": token} if token else {}) | (headers or {})
        )
        return connection

    def post(self, *request, **options):
        connection = self.send(*request, **options)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def close(self):
        return self.post(b"", "/.witness/close")


def freeze(run, systems, packs, data, **plan):
    """`packs` has the keys of each qa pack by its id, which is also its default system's name."""
    write_rows("data.jsonl", data)
    entries = [forgery.pack(name, bot=name, **entry) for name, entry in packs.items()]
    return forgery.freeze(run, systems, entries, **plan)
