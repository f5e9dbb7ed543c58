"""qa: ask a system about each row of a data set, and score the replies."""

import gc
import os
import sys

if __name__ == "__main__":
    # Neither imports nor items leave many cycles behind, so looking for them every 700 objects is a waste.
    gc.set_threshold(100_000)
    from unit import main

    status = main(dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True)))
    os._exit(status)  # a normal exit would free every module's objects one by one
