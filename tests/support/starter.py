"""The project that ts-init makes."""

import re
import socket
from pathlib import Path

from support.commands import write


def on_a_spare_port(project):
    """Gives the demo's system a port of its own, so that tests do not wait for one another."""
    plan = Path(project, "plan.yaml")
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        write(plan, re.sub(r":\d+/v1", f":{spare.getsockname()[1]}/v1", plan.read_text(encoding="utf-8")))
    return Path(project)
