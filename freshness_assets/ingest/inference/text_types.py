"""The type that a column of text is given, from the forms of its values."""

from freshness_assets.definitions import types as t
from freshness_assets.ingest.inference.text_forms import (
    DATES,
    NUMBERS,
    PLAIN_NUMBERS,
    TIMES,
    WHOLE,
    TextForm,
)


def inferred(forms: TextForm, decimal_commas: bool = False, grouped: bool = False) -> t.DataType:
    """The type of a column whose values have these forms.

    Codes with leading zeros stay text. So does 1,5, which may be a list, unless the file has
    `decimal_commas`, and 1,234 unless it may be `grouped` or its column has other fractions.
    """
    decimal_commas |= grouped and TextForm.NO_LIST in forms
    forms &= ~(TextForm.PADDED | TextForm.LONG | TextForm.NO_LIST)
    if not forms:
        return t.VOID
    if forms == TextForm.BOOLEAN:
        return t.BOOLEAN
    if forms in TIMES:
        return t.DATE if forms in DATES else t.TIMESTAMP
    if forms not in NUMBERS or TextForm.LEADING_ZERO in forms:
        return t.STRING
    if forms in WHOLE:
        whole = t.BIGINT if TextForm.BIGINT in forms else t.INT
        return t.DecimalType(38, 0) if TextForm.HUGE in forms else whole
    points = forms & (TextForm.POINT | TextForm.POINT_GROUPED)
    if TextForm.COMMA in forms and (points or not decimal_commas):
        return t.STRING
    if TextForm.THOUSANDS_OR_LIST in forms and not points:
        return t.STRING
    return t.DOUBLE if points or grouped or forms in PLAIN_NUMBERS else t.STRING
