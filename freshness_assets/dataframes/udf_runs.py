"""Calling a user's function on a batch of rows, with the values that PySpark would hand it."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
from pyspark.sql import types as spark
from pyspark.sql.conversion import ArrowTableToRowsConversion, LocalDataToArrowConversion
from pyspark.sql.pandas.types import (
    _create_converter_from_pandas,
    _create_converter_to_pandas,
    from_arrow_type,
    to_arrow_type,
)

from freshness_assets.dataframes.data_types import to_spark
from freshness_assets.dataframes.failures import failure
from freshness_assets.definitions import types as t

Shape = Literal["rows", "columns", "iterator", "aggregate", "group", "batches"]


@dataclass(frozen=True)
class UdfRun:
    """What `frame_tree.Udf.run` does. Naive timestamps are in the process's time zone."""

    name: str
    function: Callable[..., Any]
    shape: Shape
    uses_pandas: bool
    keywords: tuple[str, ...]
    returns: t.DataType
    root: Path

    def __call__(self, rows: pa.StructArray) -> pa.StructArray:
        returns, error = to_spark(self.returns), None
        try:
            values = getattr(self, f"_{self.shape}")(rows.flatten()[1:], len(rows), returns)
            if len(values) != len(rows):
                raise ValueError(f"it gave {len(values)} values for {len(rows)} rows")
        except (Exception, SystemExit) as raised:
            values = pa.nulls(len(rows), _arrow_type(returns))
            problem = failure(raised, self.root)
            error = f"The function {self.name} failed: {problem.message}"
        errors = pa.array([error] * len(rows), pa.string())
        return pa.StructArray.from_arrays([values, errors], ["value", "error"])

    def _rows(self, columns: list[pa.Array], count: int, returns: spark.DataType) -> pa.Array:
        rows = zip(*map(_to_python, columns), strict=True) if columns else [()] * count
        return _from_python([self._call(row) for row in rows], returns)

    def _columns(self, columns: list[pa.Array], count: int, returns: spark.DataType) -> pa.Array:
        return self._taken(self._call(list(map(self._handed, columns))), returns)

    def _iterator(self, columns: list[pa.Array], count: int, returns: spark.DataType) -> pa.Array:
        batch = tuple(map(self._handed, columns))
        results = self.function(iter([batch if batch[1:] else batch[0]]))
        return pa.concat_arrays([self._taken(result, returns) for result in results])

    def _aggregate(self, columns: list[pa.Array], count: int, returns: spark.DataType) -> pa.Array:
        groups = (list(map(self._handed, group.values.flatten())) for group in columns[0])
        results = [self._call(arguments) for arguments in groups]
        if self.uses_pandas:
            return self._taken(pd.Series(results), returns)
        return _from_python(
            [r.as_py() if isinstance(r, pa.Scalar) else r for r in results], returns
        )

    def _group(self, columns: list[pa.Array], count: int, returns: spark.ArrayType) -> pa.Array:
        keys = [_to_python(key) if self.uses_pandas else key for key in columns[1:]]
        takes_key = len(inspect.getfullargspec(self.function).args) == 2
        outputs = []
        for position, group in enumerate(columns[0]):
            rows = group.values
            given = self._handed(rows) if self.uses_pandas else pa.Table.from_struct_array(rows)
            key = [tuple(values[position] for values in keys)] if takes_key else []
            made = [self.function(*key, given)] if len(rows) else []
            outputs.append([self._taken(result, returns.elementType) for result in made])
        return _lists(outputs, returns)

    def _batches(self, columns: list[pa.Array], count: int, returns: spark.ArrayType) -> pa.Array:
        rows = columns[0]
        given = self._handed(rows) if self.uses_pandas else pa.RecordBatch.from_struct_array(rows)
        made = [self._taken(result, returns.elementType) for result in self.function(iter([given]))]
        return _lists([made, *([] for _ in range(count - 1))], returns)

    def _call(self, arguments: Any) -> Any:
        split = len(arguments) - len(self.keywords)
        named = dict(zip(self.keywords, arguments[split:], strict=True))
        return self.function(*arguments[:split], **named)

    def _handed(self, column: pa.Array) -> Any:
        if not self.uses_pandas:
            return column
        if not pa.types.is_struct(column.type):
            return _to_pandas(column)
        members = zip(column.type, column.flatten(), strict=True)
        return pd.DataFrame({field.name: _to_pandas(member) for field, member in members})

    def _taken(self, result: Any, returns: spark.DataType) -> pa.Array:
        if isinstance(result, pd.DataFrame | pa.Table | pa.RecordBatch):
            return self._taken_table(result, returns)
        if isinstance(result, pa.ChunkedArray):
            result = result.combine_chunks()
        if not isinstance(result, pa.Array):
            convert = _create_converter_from_pandas(returns, timezone=_zone())
            result = _array(convert(pd.Series(result)), returns, from_pandas=True)
        return result.cast(_arrow_type(returns))

    def _taken_table(self, table: Any, returns: spark.DataType) -> pa.Array:
        """Columns are matched by name, unless they have none."""
        if not isinstance(returns, spark.StructType):
            raise TypeError(f"it gave a table where its type is {returns.simpleString()}")
        names = list(table.columns if isinstance(table, pd.DataFrame) else table.column_names)
        if not names and not len(table):
            return pa.array([], _arrow_type(returns))
        wanted = returns.names if any(isinstance(name, str) for name in names) else names
        if set(names) != set(wanted) or len(names) != len(returns):
            raise ValueError(f"it gave the columns {names}, and its schema has {returns.names}")
        pairs = zip(wanted, returns.fields, strict=True)
        members = [self._taken(table[name], field.dataType) for name, field in pairs]
        return pa.StructArray.from_arrays(members, fields=list(_arrow_type(returns)))


def _zone() -> str:
    return os.environ.get("TZ", "UTC")


def _arrow_type(data_type: spark.DataType) -> pa.DataType:
    return to_arrow_type(data_type, timezone="UTC")


def _to_python(column: pa.Array) -> list[Any]:
    data_type = from_arrow_type(column.type, prefer_timestamp_ntz=True)
    convert = ArrowTableToRowsConversion._create_converter(data_type)
    return list(map(convert, column.to_pylist()))


def _to_pandas(column: pa.Array) -> pd.Series:
    data_type = from_arrow_type(column.type, prefer_timestamp_ntz=True)
    convert = _create_converter_to_pandas(data_type, timezone=_zone(), struct_in_pandas="dict")
    return convert(column.to_pandas(date_as_object=True))


def _from_python(values: list[Any], returns: spark.DataType) -> pa.Array:
    convert = LocalDataToArrowConversion._create_converter(returns)
    return _array(list(map(convert, values)), returns, from_pandas=False)


def _array(values: Any, returns: spark.DataType, from_pandas: bool) -> pa.Array:
    """As in Spark, values of another type are cast, such as text for a number."""
    try:
        return pa.array(values, _arrow_type(returns), from_pandas=from_pandas)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array(values, from_pandas=from_pandas).cast(_arrow_type(returns))


def _lists(rows: list[list[pa.Array]], returns: spark.ArrayType) -> pa.Array:
    """A list for each row, of the values in its arrays."""
    offsets = [0]
    for arrays in rows:
        offsets.append(offsets[-1] + sum(map(len, arrays)))
    nothing = pa.array([], _arrow_type(returns.elementType))
    values = pa.concat_arrays([nothing, *(array for arrays in rows for array in arrays)])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)
