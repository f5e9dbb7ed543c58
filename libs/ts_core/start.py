"""Where an installed command begins: the entry point `ts_core.start:ts_run` is `ts_run.main.main`.

Until `cli.run` takes over there is nothing to clean up, so Ctrl-C during a tool's imports just ends it.
"""

import signal

if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def __getattr__(tool: str) -> object:
    if tool.startswith("_"):
        raise AttributeError(tool)
    module = tool if tool == "ts_verify" else "main"
    return __import__(f"{tool}.{module}", fromlist=["main"]).main
