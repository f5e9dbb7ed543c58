"""SSH keys, and a throwaway timestamp authority on loopback."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.commands import program, ts, write
from support.servers import Handler, Server

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -config /dev/null"
CONFIG = """\
[tsa]
default_tsa = t
[t]
serial = serial
signer_cert = tsa.crt
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = {digests}
ess_cert_id_alg = sha256
[ca]
default_ca = c
[c]
database = index
new_certs_dir = .
rand_serial = yes
default_md = sha256
policy = any
x509_extensions = stamping
[any]
commonName = supplied
[stamping]
extendedKeyUsage = critical,timeStamping
"""


def ssh_key(name, options='namespaces="evidence-plan,evidence-bundle"'):
    """A private key, and an allowed_signers file that knows it as NAME@example.org."""
    key = Path(name).resolve()
    ts(program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
    public = Path(f"{key}.pub").read_text()
    return key, write(f"{key}.signers", f"{key.name}@example.org {options} {public}")


class Authority:
    def __init__(self, folder, digests="sha256"):
        self.folder = Path(folder).resolve()
        self.ca = self.folder / "ca.crt"
        self.requests = []
        write(self.folder / "serial", "01\n")
        write(self.folder / "index", "")
        write(self.folder / "tsa.cnf", CONFIG.format(digests=digests))
        self.openssl(
            f"req -x509 {NEW_KEY} -days 30 -subj /CN=root -keyout ca.key -out ca.crt"
            " -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign"
        )
        self.openssl(f"req -new {NEW_KEY} -subj /CN=tsa -keyout tsa.key -out tsa.csr")
        self.certify("-days 30")

    def certify(self, validity):
        write(self.folder / "index", "")
        self.openssl(
            f"ca -batch -config tsa.cnf -cert ca.crt -keyfile ca.key -in tsa.csr -out tsa.crt {validity}"
        )

    def openssl(self, words):
        command = [program("openssl"), *words.split()]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout

    def reply(self, query):
        self.requests.append(query)
        (self.folder / "query.tsq").write_bytes(query)
        return 200, {}, self.openssl("ts -reply -config tsa.cnf -queryfile query.tsq")


@contextmanager
def serving(answer):
    """The URL of a server where `answer` turns a request's body into a status, headers and a body."""

    class Answering(Handler):
        def do_POST(self):
            assert self.headers["Content-Type"] == "application/timestamp-query"
            self.reply(*answer(self.body()))

    with Server(Answering) as server:
        yield f"{server.url}/"
