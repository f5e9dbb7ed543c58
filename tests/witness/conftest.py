import pytest

from support.runs import runtime
from support.witness import Witness

__all__ = ["runtime"]


@pytest.fixture
def witness():
    with Witness() as made:
        yield made
