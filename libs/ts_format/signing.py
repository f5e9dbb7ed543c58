"""Call ssh-keygen and openssl, which do all the cryptography."""

import subprocess

from ts_core.problems import Problem, Refusal


def output(command: list[str], failure: str, given: bytes = b"", *, unattended: bool = False) -> bytes:
    """An `unattended` program has no terminal, so it fails where it would have asked for a passphrase."""
    try:
        done = subprocess.run(command, input=given, capture_output=True, start_new_session=unattended)
    except FileNotFoundError:
        raise Refusal(Problem("no_program", f"{failure}: {command[0]} is not installed")) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refusal(Problem("attest_failed", f"{failure} ({command[0]}: {said})"))
    return done.stdout


def sign(message: bytes, key: str, namespace: str, *, unattended: bool = False) -> bytes:
    # From standard input: given a file's name, ssh-keygen exits 0 and keeps a stale signature.
    command = ["ssh-keygen", "-Y", "sign", "-f", key, "-n", namespace]
    return output(command, "cannot sign", message, unattended=unattended)
