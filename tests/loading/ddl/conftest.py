from pathlib import Path

import pytest

from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.ddl.files import read_sql_file
from freshness_assets.loading.ddl.session import SqlSession


@pytest.fixture
def parse():
    def read(text, **parameters):
        return read_sql_file(
            text, "a.sql", SqlSession.start(Settings(Path(), parameters=parameters))
        )

    return read


@pytest.fixture
def only(parse):
    """What the last statement defines, given that no statement has a fault."""

    def read(text, **parameters):
        entries = parse(text, **parameters).entries
        assert [entry.problem for entry in entries if entry.problem] == []
        return entries[-1].content

    return read
