"""Call ssh-keygen and openssl, which do all the cryptography."""

import subprocess

from ts_core.problems import Problem, Refusal


def output(command: list[str], failure: str, given: bytes = b"") -> bytes:
    try:
        done = subprocess.run(command, input=given, capture_output=True)
    except FileNotFoundError:
        raise Refusal(Problem("no_program", f"{failure}: {command[0]} is not installed")) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refusal(Problem("attest_failed", f"{failure} ({command[0]}: {said})"))
    return done.stdout
