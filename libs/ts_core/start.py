"""Where an installed command begins: the entry point `ts_core.start:ts_run` is `ts_run.main.main`.

Until `cli.run` takes over there is nothing to clean up, so Ctrl-C during a tool's imports just ends it.
"""

import gc
import signal
import sys

WITHOUT_MSGSPEC = ("ts_recompute", "ts_size", "ts_verify")

if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def __getattr__(tool: str) -> object:
    if tool.startswith("_"):
        raise AttributeError(tool)
    # At the default threshold, collecting during imports takes a tenth of a short command's time.
    gc.set_threshold(50_000)
    if tool not in WITHOUT_MSGSPEC:
        _import_msgspec()
    module = tool if tool == "ts_verify" else "main"
    return __import__(f"{tool}.{module}", fromlist=["main"]).main


def _import_msgspec() -> None:
    """It takes typing_extensions if aiohttp has brought that along: 10 ms, for nothing that 3.11 lacks."""
    sys.modules.setdefault("typing_extensions", None)  # type: ignore[arg-type]
    __import__("msgspec")
    if not sys.modules["typing_extensions"]:
        del sys.modules["typing_extensions"]
