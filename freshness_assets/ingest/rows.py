"""The SQL that gives a group of files' rows in a read's schema."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from freshness_assets.compiler.scalars.kinds import is_atomic, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, any_of, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.ingest.conversion import convert, convert_unseen, is_regular
from freshness_assets.ingest.fitting import Converted, TextRules
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.locales import infer_locales
from freshness_assets.ingest.inference.profiling import ScanProfile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import CORRUPT_RECORD, FILE, RawColumn, ReadContext, by_file
from freshness_assets.ingest.schema import FileSchema, is_declared, rescues_new_columns


@dataclass(frozen=True)
class TypedScan:
    """A scan converted to a read's schema.

    `values` has the SQL of each field. `losses` pairs a raw column with the test for its value
    having no place in the schema.
    """

    group: ScanProfile
    values: dict[str, Sql]
    losses: tuple[tuple[RawColumn, Sql], ...]

    def select(self, schema: FileSchema, names: Sequence[str], options: ReadOptions) -> Sql:
        columns = [sql("{} AS {}", self._value(n, schema), identifier(n)) for n in names]
        dropping = options.mode == "DROPMALFORMED" and not schema.rescue
        return sql(
            "SELECT {} FROM ({}) WHERE {}",
            joined(columns) or sql("1"),
            self.group.scan.select,
            sql("({}) IS NOT TRUE", self._any_loss) if dropping else sql("TRUE"),
        )

    def first_loss(self) -> Sql:
        """A SELECT of what would be rescued from one row, if any row has something."""
        return sql(
            "SELECT {}, {} FROM ({}) WHERE {} LIMIT 1",
            *(FILE, self._rescued(), self.group.scan.select, self._any_loss),
        )

    def misfits(self, fields: Sequence[t.Field]) -> Sql | None:
        """A SELECT of the names of those in which a value is lost. None if there can be none."""
        names = {name_key(field.name): field for field in fields}
        tests = []
        for column, lost in self.losses:
            if field := names.get(name_key(column.name)):
                if is_atomic(field.type):
                    lost = sql("({}) AND {} IS NULL", lost, self.values[field.name])
                tests.append(sql("CASE WHEN bool_or({}) THEN {} END", lost, literal(field.name)))
        select = sql("SELECT unnest([{}]) FROM ({})", joined(tests), self.group.scan.select)
        return select if tests else None

    @property
    def _any_loss(self) -> Sql:
        return any_of(lost for _, lost in self.losses)

    def _value(self, name: str, schema: FileSchema) -> Sql:
        if name == schema.rescue:
            return self._rescued()
        if name == CORRUPT_RECORD and not schema.rescue:
            return sql("coalesce({}, {})", self.values[name], self._rescued())
        return self.values[name] if name in self.values else self._metadata()

    def _rescued(self) -> Sql:
        if not self.losses:
            return sql("NULL::VARCHAR")
        members = (
            sql(
                "CASE WHEN {} THEN {} || {}::VARCHAR END",
                *(lost, literal(json.dumps(column.name, ensure_ascii=False) + ":"), column.json),
            )
            for column, lost in self.losses
        )
        return sql(
            "CASE WHEN {} THEN '{{' || concat_ws(',', {}) || ',\"_file_path\":'"
            " || to_json({})::VARCHAR || '}}' END",
            *(self._any_loss, joined(members), by_file([file.path for file in self.group.files])),
        )

    def _metadata(self) -> Sql:
        files = self.group.files
        return sql(
            "struct_pack(file_path := {path}, file_name := {name}, file_size := {size},"
            " file_block_start := 0::BIGINT, file_block_length := {size},"
            " file_modification_time := make_timestamptz({time}))",
            path=by_file([file.path for file in files]),
            name=by_file([file.name for file in files]),
            size=_number_by_file([file.size for file in files]),
            time=_number_by_file([file.modified_ns // 1000 for file in files]),
        )


def targets_of(group: ScanProfile, schema: FileSchema, options: ReadOptions) -> dict[int, t.Field]:
    """The field that each raw column goes to, by its position."""
    key = str if options.case_sensitive else name_key
    fields = {key(field.name): field for field in schema.fields}
    return {
        index: fields[key(column.name)]
        for index, column in enumerate(group.scan.columns)
        if not column.unnamed and key(column.name) in fields
    }


def all_regular(group: ScanProfile, schema: FileSchema, options: ReadOptions) -> bool:
    return not (options.decimal_comma or options.date_format or options.timestamp_format) and all(
        is_regular(group.scan.columns[index], group.overall(index), field.type)
        for index, field in targets_of(group, schema, options).items()
    )


def typed_scan(
    group: ScanProfile, schema: FileSchema, context: ReadContext, sampled: bool
) -> TypedScan:
    """Match a scan's columns to the schema's fields, and convert them. Raises `Ambiguous`."""
    options = context.options
    targets = targets_of(group, schema, options)
    locales = (
        {} if sampled else infer_locales(group, {i: f.type for i, f in targets.items()}, context)
    )
    commas = group.scan.decimal_comma if options.decimal_comma is None else options.decimal_comma
    values: dict[str, Sql] = {}
    chosen: dict[str, list[RawColumn]] = {}
    losses = []
    for index, column in _exact_names_first(group, targets):
        field = targets.get(index)
        if field is None:
            if rescues_new_columns(options) or (column.unnamed and not options.evolution):
                losses.append((column, sql("{} IS NOT NULL", column.text)))
            continue
        has_commas = commas is not False and (not column.type or bool(options.decimal_comma))
        declared = is_declared(field.name, options)
        locale = locales.get(index)
        if locale and column.type and is_numeric(field.type) and not group.scan.value_tag:
            # JSON's own numbers have points, whatever the strings beside them have.
            locale = sql("({} AND json_type({}) = 'VARCHAR')", locale, column.json)
        rules = TextRules(options, declared, has_commas, locale, group.scan.value_tag)
        if sampled:
            converted = convert_unseen(column, field.type, field.name in schema.all_null, rules)
        else:
            converted = convert(column, group.overall(index), field.type, rules)
        if earlier := chosen.setdefault(field.name, []):
            converted = _after(earlier, values[field.name], column, converted)
        earlier.append(column)
        values[field.name] = converted.value
        losses += [(column, converted.mismatch)] if converted.mismatch else []
    for field in schema.fields:
        values[field.name] = cast(values.get(field.name, sql("NULL")), field.type)
    return TypedScan(group, values, tuple(losses))


def _exact_names_first(
    group: ScanProfile, targets: dict[int, t.Field]
) -> list[tuple[int, RawColumn]]:
    """Of a record's keys `id` and `Id`, the one spelt as the column is gives its value."""
    columns = list(enumerate(group.scan.columns))
    exact = {targets[i].name for i, c in columns if i in targets and c.name == targets[i].name}

    def yields(index: int, column: RawColumn) -> bool:
        name = targets[index].name if index in targets else column.name
        return name != column.name and name in exact and column.present is not None

    return sorted(columns, key=lambda pair: yields(*pair))


def _after(
    earlier: Sequence[RawColumn], value: Sql, column: RawColumn, later: Converted
) -> Converted:
    """A further source of one field. It counts where the earlier are absent, or is rescued."""
    taken = any_of(other.present or sql("{} IS NOT NULL", other.text) for other in earlier)
    differs = sql(
        "({}) AND {} IS NOT NULL AND ({}) IS DISTINCT FROM ({})",
        *(taken, column.text, value, later.value),
    )
    return Converted(
        sql("CASE WHEN {} THEN {} ELSE {} END", taken, value, later.value),
        any_of(filter(None, [differs, later.mismatch])),
    )


def _number_by_file(numbers: list[int]) -> Sql:
    return sql("CAST({} AS BIGINT[])[{} + 1]", literal(str(numbers)), FILE)
