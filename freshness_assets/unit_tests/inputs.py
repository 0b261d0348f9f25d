"""Puts a test's rows where its dataset reads them: in temporary Delta tables and landed files."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath

from freshness_assets.compiler.plan import FEED_COLUMNS
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import Schema
from freshness_assets.ingest.globs import split_glob
from freshness_assets.ingest.inference.widening import storable
from freshness_assets.ingest.listing import list_files
from freshness_assets.ingest.options import read_options
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.schemas import InferredCatalog, Unknown
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.delta.protocol import CHANGE_FEED
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.tables.writing import write_files, write_parquet
from freshness_assets.unit_tests.cases import GivenInput, UnitTest
from freshness_assets.unit_tests.isolation import Isolated
from freshness_assets.unit_tests.values import as_json, schema_of_values, typed_rows


class InputTypes:
    """The columns of the project's tables and views, kept for all of its tests."""

    def __init__(self, graph: Graph, after_tasks: Callable[[Graph], InferredCatalog]) -> None:
        self._graph = graph
        self._catalogs = (
            cache(partial(InferredCatalog, graph)),
            cache(partial(after_tasks, graph)),
            cache(partial(InferredCatalog, graph, reads_data=True)),
        )

    def of(self, name: TableName, given: GivenInput) -> Schema:
        """From definitions and local logs, else tasks' SQL, else the files and stores named."""
        for catalog in self._catalogs:
            with suppress(Unknown):
                return catalog().schema(name, given.input.origin)
        with suppress(FreshnessError):
            if table := Warehouse.of(self._graph.settings).latest(name):
                return table.schema
        return ()


class InputWriter:
    """For the batches of one test."""

    def __init__(self, test: UnitTest, isolated: Isolated, types: InputTypes) -> None:
        self._isolated, self._types = isolated, types
        self._settings = isolated.graph.settings
        self._all = [given for batch in test.batches for given in batch.given]
        self._files = 0
        self.has_guessed_types = False

    def prepare(self, connection: DuckConnection, first: Sequence[GivenInput]) -> None:
        """Makes an input that only a later batch gives empty until then."""
        present = {self._source(given) for given in first}
        for given in self._all:
            if (source := self._source(given)) not in present:
                present.add(source)
                self.write(connection, replace(given, rows=(), files={}))

    def write(self, connection: DuckConnection, given: GivenInput) -> None:
        source = self._source(given)
        if isinstance(source, FileRead):
            self._land(connection, source, given)
        elif given.files:
            raise given.input.error(f'{source} is a table, which has no "files".\nGive it "rows".')
        else:
            self._append(connection, source, given)

    def _source(self, given: GivenInput) -> TableName | FileRead:
        return self._isolated.sources[given.input.text()]

    def _schema(self, source: TableName | FileRead, known: Schema) -> Schema:
        """The test's `columns` decide, then what is `known`, then what the values look like."""
        alike = [given for given in self._all if self._source(given) == source]
        stated = [field for given in alike for field in given.columns]
        self.has_guessed_types |= not known and isinstance(source, TableName)
        base = known or schema_of_values([row for given in alike for row in given.rows])
        fields = {
            field.name.lower(): field for field in (*(() if known else stated), *base, *stated)
        }
        if not fields:
            raise alike[0].input.error(
                f"The columns of {alike[0].input.text()} are not known.\n"
                'State them, as in `columns: "id INT, name STRING"`.'
            )
        return tuple(replace(f, type=storable(f.type), nullable=True) for f in fields.values())

    def _append(self, connection: DuckConnection, name: TableName, given: GivenInput) -> None:
        warehouse, place = Warehouse.of(self._settings), self._isolated.stand_ins.get(name, name)
        table = warehouse.own(place)
        schema = table.schema if table else self._schema(name, self._types.of(name, given))
        rows = typed_rows(connection, given.rows, schema, str(name))
        added = (
            write_files(connection, warehouse.location(place), rows, schema) if given.rows else ()
        )
        removed = table.files if table and given.replaces else ()
        transaction = Transaction("WRITE", added, removed, None if table else schema)
        if not (table or {f.name for f in FEED_COLUMNS}.intersection(f.name for f in schema)):
            transaction = replace(transaction, properties={CHANGE_FEED: "true"})
        warehouse.commit(place, table, transaction)

    def _land(self, connection: DuckConnection, read: FileRead, given: GivenInput) -> None:
        base, pattern = split_glob(read.path)
        place = Path(resolve(self._settings, base).url)
        is_one_file = not pattern and bool(place.suffix) and not read.path.endswith("/")
        (place.parent if is_one_file else place).mkdir(parents=True, exist_ok=True)
        for earlier in list_files(self._settings, read) if given.replaces else ():
            earlier.location.delete()
        for name, content in given.files.items():
            if PurePosixPath(name).is_absolute() or ".." in name.split("/") or "\0" in name:
                raise content.error(f'"{name}" would leave the folder.\nGive a plain file name.')
            file = LocalLocation(str(place if is_one_file else place / name))
            file.write(content.text().encode())
        if not given.rows:
            return
        options, self._files = read_options(read), self._files + 1
        kind = options.format or Path(read.path).suffix.removeprefix(".").lower() or "json"
        glob = pattern or dict(read.options).get("pathglobfilter") or f"*.{kind}"
        file = LocalLocation(str(place if is_one_file else place / _matching(glob, self._files)))
        if kind == "parquet":
            schema = self._schema(read, options.schema or ())
            write_parquet(connection, file, typed_rows(connection, given.rows, schema, read.path))
        elif kind == "json":
            lines = list(map(as_json, given.rows))
            file.write(
                (f"[{','.join(lines)}]" if options.multi_line else "\n".join(lines)).encode()
            )
        elif kind == "csv" and len(options.separator or ",") == 1:
            file.write(self._as_csv(read, given).encode(options.encoding or "utf-8", "replace"))
        else:
            raise given.input.error(
                f'"rows" cannot be written as these {kind} files.\nGive their text under "files".'
            )
        if file.url not in {found.location.url for found in list_files(self._settings, read)}:
            raise given.input.error(
                f'No file name was found that {read.path} picks.\nName the files under "files".'
            )

    def _as_csv(self, read: FileRead, given: GivenInput) -> str:
        options, text = read_options(read), io.StringIO()
        names = [field.name for field in self._schema(read, options.schema or ())]
        writer = csv.writer(text, delimiter=options.separator or ",", lineterminator="\n")
        writer.writerows([[]] * (options.skip_rows or 0) + [names] * (options.header is not False))
        for row in given.rows:
            cells = {name.lower(): cell for name, cell in row.mapping().items()}
            for name in cells.keys() - set(map(str.lower, names)):
                raise cells[name].error(
                    f'"{name}" is not in the schema of {read.path}.\nIt has: {", ".join(names)}.'
                )
            absent = row.holding(None)
            writer.writerow(
                cells.get(n.lower(), absent).text(options.null_value or "") for n in names
            )
        return text.getvalue()


def _matching(glob: str, number: int) -> str:
    """A file name that the pattern picks, with the number in it where the pattern lets it."""
    name = re.sub(r"\{([^,}]*)[^}]*\}|\[([^^!\]])[^\]]*\]", lambda m: m[1] or m[2] or "", glob)
    return re.sub(r"\*+", f"batch{number:04}", name.replace("**/", "")).replace(
        "?", f"{number % 10}"
    )
