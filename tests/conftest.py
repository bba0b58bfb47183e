from functools import cache

import pytest

from tests.support import tiny


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny model of the named architecture."""
    return cache(lambda name: tiny.save(tmp_path_factory.mktemp(name), name))
