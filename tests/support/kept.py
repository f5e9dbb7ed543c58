"""Runs that releases wrote. Never regenerate one; add another.

The `qa` runs ask http://model.test for twelve capitals, twice. The sealed one has a request that was tried
again, and a second attempt after an errored row. The unfinished one was interrupted with seven items to go.

`format-2` asks what kind of thing twelve words are, and has a judge, labels that a script gave, and two
errors. `format-2-imported` is a table of two models with replicates, clusters and texts.
`format-2-stopped-early` is example_pack, ended at its second look.
"""

import shutil
from contextlib import contextmanager
from pathlib import Path

from support.chat import ChatEndpoint
from support.commands import ROOT
from support.servers import Web

KEPT = ROOT / "tests/audit/bundles"
QA, IMPORTED, UNFINISHED = (KEPT / f"{name}-0.1.0" for name in ("qa", "imported", "unfinished"))
WORDS, TWO_MODELS, STOPPED = (KEPT / f"format-2{name}" for name in ("", "-imported", "-stopped-early"))
SEALED = sorted(path.parent for path in KEPT.glob("*/MANIFEST.json"))
assert QA in SEALED, "tests loop over these"


def copy(kept, name="run"):
    return shutil.copytree(kept, Path(name))


@contextmanager
def model():
    """An endpoint that knows every capital, and the environment in which ts-run reaches it.

    The lock fixes the model's address, so a proxy on a spare port leads there.
    """
    lines = (QA / "inputs/capitals/data.csv").read_text(encoding="utf-8").splitlines()
    capitals = dict(line.split(",")[1:3] for line in lines)

    def respond(request):
        return next(capital for country, capital in capitals.items() if country in request.prompt)

    with ChatEndpoint(respond) as endpoint, Web(tunnel_to=endpoint.port) as proxy:
        yield endpoint, {"http_proxy": proxy.url, "https_proxy": proxy.url, "no_proxy": ""}
