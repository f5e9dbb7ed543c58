"""The entry point of a pack that runs whatever code a test gives it, with a few helpers in scope."""

import json
import os
import sys
import time

arguments = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
systems = json.loads(arguments["--systems-params"])
params = json.loads(arguments["--test-params"])
OUTPUT = os.environ["TS_OUTPUT_DIR"]
INPUT = os.environ["TS_INPUT_DIR"]
RESUME = os.environ.get("TS_RESUME_DIR")


def put(name, data, mode="w"):
    path = os.path.join(OUTPUT, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, mode + "b") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


def row(number, **fields):
    """The control's rows: the first 50 are correct."""
    line = {"item_id": f"q{number:03}", "outcome": {"correct": number < 50}, **fields}
    put("items.jsonl", json.dumps(line) + "\n", "a")


def rows(*span, **fields):
    for number in range(*span):
        row(number, **fields)


def expect(numbers, **fields):
    put("expected.jsonl", "".join(json.dumps({"item_id": f"q{n:03}", **fields}) + "\n" for n in numbers))


def answered():
    if not RESUME:
        return set()
    with open(os.path.join(RESUME, "items.jsonl")) as file:
        return {int(json.loads(line)["item_id"][1:]) for line in file}


def report(**facts):
    """Hand the test what the pack saw, and succeed."""
    put("facts.json", json.dumps(facts))
    row(0)


def attempted(action):
    """The result of an action, or the name of the error that it raised."""
    try:
        return action()
    except Exception as error:
        return type(error).__name__


def fetch(url, data=None, context=None):
    """The status and body of a request, made the way that the proxy variables say."""
    import urllib.error
    import urllib.request

    try:
        with urllib.request.urlopen(url, data, timeout=30, context=context) as response:
            return [response.status, response.read().decode()]
    except urllib.error.HTTPError as error:
        return [error.code, error.read().decode()]
    except urllib.error.URLError as error:
        return [None, str(error.reason)]


def to_gate(request):
    """Send bytes to the gate, and return all that comes back."""
    import socket

    with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2]))) as gate:
        gate.sendall(request.encode())
        return b"".join(iter(lambda: gate.recv(65536), b"")).decode()


def pause():
    """Wait until the test lets the pack go on; see `Runtime.run_with_pause`."""
    while not fetch(systems["system_under_test"]["params"]["base_url"])[1]:
        time.sleep(0.02)


def hang():
    time.sleep(600)


exec(params["code"])
