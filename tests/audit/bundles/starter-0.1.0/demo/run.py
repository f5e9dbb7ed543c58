"""usage: python3 demo/run.py RUN [OPTION]...

Run `ts-run RUN [OPTION]...`, and serve the demo's system meanwhile if the frozen plan names it.
"""

import errno
import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import identifier  # type: ignore[import-not-found]

PORT_WAIT_S = 60


def is_demo(system: dict[str, Any]) -> bool:
    host = urlsplit(str(system["params"].get("base_url"))).hostname
    return system["params"].get("model") == identifier.MODEL and host in ("127.0.0.1", "localhost")


def serve(port: int) -> None:
    """The port is part of the frozen plan, so a demo that finds it taken must wait its turn."""
    for tenths in range(PORT_WAIT_S * 10):
        try:
            threading.Thread(target=identifier.Server(port).serve_forever, daemon=True).start()
            return
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                sys.exit(f"demo: cannot listen on port {port}: {error.strerror}")
        if tenths == 0:
            print(f"demo: waiting for port {port}, which is in use", file=sys.stderr)
        time.sleep(0.1)
    sys.exit(f"demo: port {port} stays in use; choose another in the plan's base_url")


def must_run_uncontained(lock: dict[str, Any]) -> bool:
    """Only the demo as it comes, qa asking the demo's system, may run uncontained without being asked to."""
    untouched = all(map(is_demo, lock["systems"].values())) and all(
        pack["pack"] == "qa" and not pack["image"] for pack in lock["packs"]
    )
    return untouched and subprocess.run(["ts-run", "--probe"], capture_output=True).returncode == 1


def main(arguments: list[str]) -> int:
    if not arguments or not (path := Path(arguments[0], "plan.lock.json")).is_file():
        sys.exit(f"{__doc__}RUN is a directory that ts-freeze has made.")
    lock = json.loads(path.read_bytes())
    for port in {
        urlsplit(s["params"]["base_url"]).port or 80 for s in lock["systems"].values() if is_demo(s)
    }:
        serve(port)
    if "--uncontained" not in arguments and must_run_uncontained(lock):
        print("demo: no sandbox here (`ts-run --probe` says why), so passing --uncontained", file=sys.stderr)
        arguments = [*arguments, "--uncontained"]
    with subprocess.Popen(["ts-run", *arguments]) as ts_run:
        # Ctrl-C reaches ts-run directly. Either way, it is ts-run that cleans up and ends.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: ts_run.terminate())
    return ts_run.returncode if ts_run.returncode >= 0 else 128 - ts_run.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
