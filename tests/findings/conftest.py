from contextlib import chdir

import pytest

from support import forgery
from support.chat import ChatEndpoint
from support.commands import write_rows
from support.quiz import DATA, answer


@pytest.fixture(scope="session")
def honest(tmp_path_factory):
    """A system that is right 82% of the time, and fails a grade that needs 85%."""
    with chdir(tmp_path_factory.mktemp("honest")), ChatEndpoint(answer) as endpoint:
        write_rows("data.jsonl", DATA)
        return forgery.evaluate("run", endpoint, [forgery.pack()], forgery.card("quiz"))
