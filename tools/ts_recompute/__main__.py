"""Starts a copy of this folder, whatever it is called: python3 -I FOLDER BUNDLE"""

import os
import sys
from contextlib import suppress
from types import ModuleType

if __name__ == "__main__":
    # Python caches this one file before it runs a line of it, unless it is given -B. Leave nothing behind.
    sys.dont_write_bytecode = True
    if __spec__ and __spec__.cached:
        with suppress(OSError):
            os.remove(__spec__.cached)
            os.rmdir(os.path.dirname(__spec__.cached))

    # The modules beside this file are the ones that run, even where ts_recompute is also installed.
    package = sys.modules["ts_recompute"] = ModuleType("ts_recompute")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]

    from ts_recompute.main import main

    main()
