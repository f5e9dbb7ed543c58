import pytest

from support.runs import runtime, sandbox

__all__ = ["runtime", "sandbox"]


@pytest.fixture(autouse=True)
def _without_the_machines_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
