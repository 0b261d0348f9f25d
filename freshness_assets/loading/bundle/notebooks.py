"""Splitting notebooks into cells: Databricks' `.py` and `.sql` source format, and `.ipynb`."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.storage.text import read_text

_MAGIC = re.compile(r"\s*%%?([a-z][\w-]*)[ \t]*")
LINE_MAGIC = re.compile(r"^([ \t]*)[%!](?:pip|conda|load_ext|autoreload|matplotlib)\b.*", re.M)
_SQL_WIDGET = re.compile(
    r"""^[ \t]*CREATE\s+WIDGET\s+\w+\s+`?(\w+)`?\s+DEFAULT\s+(["'])(.*?)\2[^;\n]*;?""", re.I | re.M
)
_SETUP_MAGICS = ("pip", "conda", "restart_python", "load_ext", "autoreload", "matplotlib")
_LANGUAGES = {".py": "python", ".sql": "sql", ".scala": "scala", ".r": "r"}


@dataclass(frozen=True)
class Cell:
    """`language` is the notebook's, or the cell's magic without its `%`."""

    language: str
    source: str
    origin: SourceLocation


def read_cells(root: Path, file: str) -> list[Cell]:
    """The cells that hold something other than Markdown."""
    text = read_text(root / file, file)
    suffix = Path(file).suffix.lower()
    if suffix == ".ipynb":
        cells = _jupyter_cells(text, file)
    else:
        cells = _source_cells(text, file, _LANGUAGES.get(suffix, "python"))
    return [cell for cell in cells if cell.source.strip() and not cell.language.startswith("md")]


def require_runnable(cell: Cell) -> None:
    if cell.language not in ("python", "sql", "run", "sh", *_SETUP_MAGICS):
        message = f"A %{cell.language} cell cannot run here.\nUse Python or SQL."
        raise DefinitionError(message, cell.origin)


def take_widgets(sql: str) -> tuple[str, dict[str, str]]:
    """The SQL without each `CREATE WIDGET`, on the same lines, and the widgets' defaults."""
    defaults = {widget[1]: widget[3] for widget in _SQL_WIDGET.finditer(sql)}
    return _SQL_WIDGET.sub(lambda widget: "\n" * widget[0].count("\n"), sql), defaults


def beside(root: Path, file: str, path: str) -> str:
    """The notebook that `%run path` means in `file`."""
    base = os.path.normpath(Path(file).parent / path)
    for suffix in ("", ".py", ".sql", ".ipynb"):
        if os.path.isfile(root / (base + suffix)):
            return base + suffix
    raise DefinitionError(f'{file} runs "{path}", which does not exist.\nCorrect the path.')


def _source_cells(text: str, file: str, language: str) -> list[Cell]:
    mark = {"sql": "--", "scala": "//"}.get(language, "#")
    cells = []
    origin = SourceLocation(file)
    for source in re.split(rf"(?m)^{mark} COMMAND -{{5,}}[ \t]*$", text):
        body = re.sub(rf"(?m)^{mark} (Databricks notebook source|DBTITLE ).*$", "", source)
        if re.match(rf"\s*{mark} MAGIC", body):
            body = re.sub(rf"(?m)^{mark} MAGIC ?", "", body)
        cells.append(_cell(body, language, origin))
        origin = origin.down(source.count("\n"))
    return cells


def _jupyter_cells(text: str, file: str) -> list[Cell]:
    try:
        notebook = json.loads(text)
        metadata = notebook.get("metadata", {})
        language = (
            metadata.get("application/vnd.databricks.v1+notebook", {}).get("language")
            or metadata.get("language_info", {}).get("name")
            or "python"
        ).lower()
        sources = [(cell["cell_type"], "".join(cell["source"])) for cell in notebook["cells"]]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DefinitionError(
            "This is not a Jupyter notebook.\nSave it again from Jupyter or Databricks.",
            SourceLocation(file, getattr(error, "lineno", 1)),
        ) from None
    # Jupyter writes each line of a cell on a line of the file, under its "source" key.
    lines = [
        n for n, line in enumerate(text.split("\n"), 2) if line.strip().startswith('"source":')
    ]
    return [
        _cell(source, language, SourceLocation(file, lines[index] if index < len(lines) else 1))
        for index, (kind, source) in enumerate(sources)
        if kind == "code"
    ]


def _cell(source: str, language: str, origin: SourceLocation) -> Cell:
    if magic := _MAGIC.match(source):
        return Cell(magic[1], source[magic.end() :], origin.down(magic[0].count("\n")))
    return Cell(language, source, origin)
