"""What 1,234 and 01/02/2026 mean in each file: settled by its other values, or refused."""

from collections.abc import Mapping
from functools import reduce
from operator import or_

from freshness_assets.compiler.scalars.kinds import DATETIMES, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.ingest.inference.profiling import ScanProfile
from freshness_assets.ingest.inference.text_forms import TextForm, classify
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import FILE, ReadContext

_POINTS = TextForm.POINT | TextForm.POINT_GROUPED
_UNSURE_NUMBERS = TextForm.POINT_OR_THOUSANDS | TextForm.COMMA_OR_THOUSANDS


class Ambiguous(Exception):
    """Why each of some files cannot be read without a guess."""

    def __init__(self, causes: Mapping[LandedFile, str]) -> None:
        super().__init__(causes)
        self.causes = causes


def infer_locales(
    group: ScanProfile, targets: Mapping[int, t.DataType], context: ReadContext
) -> dict[int, Sql]:
    """By column, the condition for its numbers to have decimal commas or its dates the month first.

    Columns where it never holds are left out. `targets` are the types they are read as.
    """
    found, causes = {}, {}
    typed = {c: to for c, to in targets.items() if _is_written(group, c, to, context.options)}
    for column, target in typed.items():
        numeric = is_numeric(target)
        alike = [other for other in typed if is_numeric(typed[other]) == numeric]
        chosen: set[int] = set()
        for file, own in group.forms[column].items():
            if not own & (_UNSURE_NUMBERS if numeric else TextForm.EITHER_FIRST):
                continue
            whole = reduce(or_, (group.forms[other].get(file, TextForm.NOTHING) for other in alike))
            if numeric:
                verdict = _decimal_comma(own, whole, group.scan.decimal_comma, context.options)
            else:
                verdict = _month_first(own, whole, context.options)
            if verdict is None and group.files[file] not in causes:
                causes[group.files[file]] = _cause(group, column, file, numeric, context)
            elif verdict:
                chosen.add(file)
        if chosen:
            found[column] = sql("list_contains({}, {})", literal(sorted(chosen)), FILE)
    if causes:
        raise Ambiguous(causes)
    return found


def _is_written(group: ScanProfile, column: int, target: t.DataType, options: ReadOptions) -> bool:
    """Whether a column is text that is read as numbers or dates, and so depends on a locale."""
    raw = group.scan.columns[column]
    is_number = is_numeric(target) and not raw.in_path
    if group.scan.value_tag and raw.type == t.DOUBLE and options.decimal_comma is not None:
        return is_number
    return raw.type in (None, t.STRING) and (is_number or target in DATETIMES)


def _decimal_comma(
    own: TextForm, whole: TextForm, by_separator: bool | None, options: ReadOptions
) -> bool | None:
    if options.decimal_comma is not None:
        return options.decimal_comma
    if by_separator is False and (TextForm.POINT_OR_THOUSANDS in own or TextForm.COMMA not in own):
        return False
    for seen in (own, whole) if by_separator else (own,):
        if (TextForm.COMMA in seen) != bool(seen & _POINTS):
            return TextForm.COMMA in seen
    if TextForm.COMMA_OR_THOUSANDS not in own:
        return None if TextForm.COMMA in own else False
    if TextForm.POINT_OR_THOUSANDS in own or own & _POINTS:
        return None
    return True if TextForm.COMMA in whole and not whole & _POINTS else by_separator


def _month_first(own: TextForm, whole: TextForm, options: ReadOptions) -> bool | None:
    if options.month_first is not None:
        return options.month_first
    for seen in (own, whole):
        if (TextForm.MONTH_FIRST in seen) != (TextForm.DAY_FIRST in seen):
            return TextForm.MONTH_FIRST in seen
    return None


def _cause(group: ScanProfile, column: int, file: int, numeric: bool, context: ReadContext) -> str:
    raw = group.scan.columns[column]
    query = sql(
        "SELECT cell FROM (SELECT {} AS cell FROM ({}) WHERE {} = {}) WHERE ({}) & {} > 0 LIMIT 1",
        *(raw.text, group.scan.select, FILE, file, classify(sql("cell"), context.options)),
        int(_UNSURE_NUMBERS if numeric else TextForm.EITHER_FIRST),
    )
    [(value,)] = context.connection.execute(query).fetchall()
    as_text = f"or keep it as text with schemaHints => '`{raw.name}` STRING'."
    if numeric:
        return (
            f'the number "{value}" in column {raw.name} is ambiguous: it could have decimals or '
            f"thousands.\nSay which with locale => 'de-DE' or 'en-US', {as_text}"
        )
    return (
        f'the date "{value}" in column {raw.name} is ambiguous: the day or the month could be '
        f"first.\nSay which with dateFormat => 'dd/MM/yyyy' or 'MM/dd/yyyy', {as_text}"
    )
