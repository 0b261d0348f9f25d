from dataclasses import dataclass

import pytest

from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.batch import BatchFiles
from freshness_assets.refresh.connection import open_engine


@dataclass
class Table:
    types: dict
    rows: list


@pytest.fixture
def read(tmp_path):
    """Put files in a new volume, and read it with options. One file's content stands for them."""
    settings, folders = Settings(tmp_path), iter(range(1000))

    def read(files, name="a.csv", **options):
        volume = f"main/raw/v{next(folders)}"
        for path, content in (files if isinstance(files, dict) else {name: files}).items():
            file = tmp_path / "volumes" / volume / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        given = tuple(sorted((key.lower(), str(value)) for key, value in options.items()))
        source = FileRead(f"/Volumes/{volume}", given)
        with open_engine(settings) as connection:
            batch = BatchFiles(settings, connection, settle_seconds=0)
            fields = batch.schema(source)[:-1]
            query = batch.rows(source, [field.name for field in fields])
            rows = connection.execute(query).fetchall()
        return Table({field.name: str(field.type) for field in fields}, rows)

    return read
