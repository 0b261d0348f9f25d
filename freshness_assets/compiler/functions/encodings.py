"""Hexadecimal, Base64, number bases and character sets."""

from collections.abc import Callable

from freshness_assets.compiler.functions.conditionals import match_first
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import attempt, build, fail
from freshness_assets.compiler.scalars.fallbacks import Fallback
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, known, many, one_of, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_ENCODE = Fallback("binary", "encode", (t.STRING, t.STRING), t.BINARY)
_DECODE = Fallback("binary", "decode", (t.BINARY, t.STRING), t.STRING)
_REPAIR = Fallback("binary", "repair", (t.BINARY,), t.STRING)
_CHARSETS = ("utf-8", "us-ascii", "iso-8859-1", "utf-16", "utf-16be", "utf-16le", "utf-32")
_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_LETTER = r"(?:[A-Za-z0-9+/]\s*)"
_BASE64 = rf"\s*(?:{_LETTER}{{4}})*(?:{_LETTER}{{2}}(?:==)?|{_LETTER}{{3}}=?)?\s*"
_FORMAT = optional(known(t.STRING))

define("bin", [t.BIGINT], t.STRING, "bin({})")
define("hex", [one_of(t.BIGINT, t.BINARY, t.STRING)], t.STRING, "hex({})")
define(
    "is_valid_utf8", [t.BINARY], t.BOOLEAN, "if({0} IS NULL, NULL, TRY(decode({0})) IS NOT NULL)"
)
define("validate_utf8", [t.BINARY], t.STRING, "decode({})")
define("try_validate_utf8", [t.BINARY], t.STRING, "TRY(decode({}))")


@function("make_valid_utf8", one_of(t.STRING, t.BINARY))
def _make_valid_utf8(value: Scalar) -> Scalar:
    return _REPAIR(value) if value.type == t.BINARY else value


@function("base64", t.BINARY)
def base64(value: Scalar) -> Scalar:
    """Spark breaks the text into lines of 76 characters, as MIME does."""
    template = (
        "CASE WHEN octet_length({0}) <= 57 THEN to_base64({0}) "
        "ELSE rtrim(regexp_replace(to_base64({0}), '.{{76}}', '\\0' || {1}, 'g'), {1}) END"
    )
    return build(t.STRING, template, value, "\r\n")


TO_TEXT: dict[str, Callable[[Scalar], Scalar]] = {
    "base64": base64,
    "hex": lambda value: build(t.STRING, "hex({})", value),
    "utf-8": lambda value: build(t.STRING, "decode({})", value),
}
"""The formats in which `to_char` writes a BINARY."""


@function("unbase64", t.STRING)
def _unbase64(text: Scalar) -> Scalar:
    letters = build(t.STRING, "regexp_replace({}, '[^A-Za-z0-9+/]', '', 'g')", text)
    return build(t.BINARY, "from_base64({0} || repeat('=', -strlen({0}) & 3))", letters)


@function("unhex", t.STRING)
def _unhex(text: Scalar) -> Scalar:
    return build(
        t.BINARY, "CASE WHEN regexp_full_match({0}, '[0-9a-fA-F]*') THEN unhex({0}) END", text
    )


@function("to_binary", t.STRING, _FORMAT)
def _to_binary(text: Scalar, written_as: str | None = "hex") -> Scalar:
    if written_as is None:
        return constant(None, t.BINARY)
    match written_as.lower():
        case "utf-8" | "utf8":
            return cast(text, t.BINARY)
        case "hex":
            return build(t.BINARY, "unhex({})", text)
        case "base64":
            template = "CASE WHEN NOT regexp_full_match({}, {}) THEN {} ELSE {} END"
            failure = fail("Not Base64: ", text)
            return build(t.BINARY, template, text, _BASE64, failure, _unbase64(text))
    raise DefinitionError("The format of to_binary must be 'hex', 'base64' or 'utf-8'.")


@function("try_to_binary", t.STRING, _FORMAT)
def _try_to_binary(text: Scalar, written_as: str | None = "hex") -> Scalar:
    if str(written_as).lower() not in ("utf-8", "utf8", "hex", "base64"):
        return constant(None, t.BINARY)
    return attempt(lambda given: _to_binary(given, written_as), text)


@function("encode", t.STRING, known(t.STRING))
def _encode(text: Scalar, charset: str | None) -> Scalar:
    codec = _codec(charset)
    if codec == "utf-16":
        marked = build(t.STRING, "if({0} = '', '', {1} || {0})", text, "\ufeff")
        return _ENCODE(marked, constant("utf-16be"))
    codec = codec.replace("utf-32", "utf-32be")
    return cast(text, t.BINARY) if codec == "utf-8" else _ENCODE(text, constant(codec))


@function("decode", ANY, ANY, many(ANY))
def _decode(value: Scalar, *others: Scalar) -> Scalar:
    if len(others) > 1:
        return match_first(value, *others)
    charset = fold(others[0])
    codec, data = _codec(charset and charset.value), cast(value, t.BINARY)
    if codec == "utf-8":
        return build(t.STRING, "decode({})", data)
    if codec == "utf-16":
        template = "if(hex({0})[:4] IN ('FEFF', 'FFFE'), {0}, unhex('FEFF') || {0})"
        data = build(t.BINARY, template, data)
    if codec == "utf-32":
        template = "if(hex({0})[:8] IN ('0000FEFF', 'FFFE0000'), {0}, unhex('0000FEFF') || {0})"
        data = build(t.BINARY, template, data)
    return _DECODE(data, constant(codec))


@function("conv", t.STRING, known(t.INT), known(t.INT))
def _conv(text: Scalar, source: int | None, target: int | None) -> Scalar:
    """A negative number is 64-bit two's complement, unless the target base is negative."""
    if not (source and target and 2 <= source <= 36 and 2 <= abs(target) <= 36):
        return constant(None, t.STRING)
    template = (
        "list_reduce(list_transform(regexp_extract_all(regexp_extract(upper(trim({0})), {1}, 1), "
        "'.'), lambda digit: CAST(strpos({2}, digit) - 1 AS UBIGINT)), "
        "lambda n, digit: n * CAST({3} AS UBIGINT) + digit, CAST(0 AS UBIGINT))"
    )
    size = build(t.BIGINT, template, text, f"^-?([{_DIGITS[:source]}]*)", _DIGITS, source)
    template = "(CAST({} AS HUGEINT) * if(starts_with(trim({}), '-'), -1, 1)) & {}"
    number = build(t.BIGINT, template, size, text, 2**64 - 1)
    if target < 0:
        number = build(
            t.BIGINT, "if({0} >= {1}, {0} - 2 * CAST({1} AS HUGEINT), {0})", number, 2**63
        )
    template = (
        "CASE WHEN trim({2}) <> '' THEN if({0} < 0, '-', '') "
        "|| if(abs({0}) < {1}, '', to_base(CAST(abs({0}) // {1} AS BIGINT), {1})) "
        "|| to_base(CAST(abs({0}) % {1} AS BIGINT), {1}) END"
    )
    return build(t.STRING, template, number, abs(target), text)


def _codec(charset: object) -> str:
    name = str(charset).lower().replace("utf8", "utf-8")
    if name not in _CHARSETS:
        raise DefinitionError(f"The character set must be a constant: {', '.join(_CHARSETS)}.")
    return name
