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


def inferred(forms: TextForm, commas_allowed: bool) -> t.DataType:
    """The type of a column whose values have these forms.

    Codes with leading zeros stay text, as does 1,5 unless the file may have decimal commas.
    """
    forms &= ~TextForm.PADDED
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
    if TextForm.COMMA in forms and (points or not commas_allowed):
        return t.STRING
    return t.DOUBLE if points or commas_allowed or forms in PLAIN_NUMBERS else t.STRING
