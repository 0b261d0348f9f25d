import pytest

from freshness_assets.problems import DefinitionError
from freshness_assets.storage.text import MAX_FILE_SIZE, read_text

TEXT = "SELECT\n'café'\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_documented_encoding_gives_the_same_text(tmp_path, encoding, line_end):
    (tmp_path / "a.sql").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "a.sql") == TEXT


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("SELECT\n'Москва'".encode("cp1251"), r"sql/a\.sql:2: .*0xCC"),
        (TEXT.encode() + b"-- caf\xe9\n", r"sql/a\.sql:3: .*0xE9"),
        (b"SELECT 1;\nSELECT\0 2;", r"sql/a\.sql:2: .*NUL"),
        (b" " * (MAX_FILE_SIZE + 1), "larger than"),
    ],
    ids=["code page", "mixed", "binary", "huge"],
)
def test_what_cannot_be_read_for_certain_is_refused(tmp_path, content, complaint):
    (tmp_path / "a.sql").write_bytes(content)
    with pytest.raises(DefinitionError, match=complaint):
        read_text(tmp_path / "a.sql", "sql/a.sql")
