"""Digests, and Spark's own `hash` and `xxhash64`."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import intervals
from freshness_assets.compiler.scalars.expressions import build, field_of, share
from freshness_assets.compiler.scalars.fallbacks import Fallback
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, known, many, one_of
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError

_SEED = 42
_BYTES = one_of(t.BINARY, t.STRING)
_MURMUR3 = Fallback("hashing", "murmur3", (t.BINARY, t.INT), t.INT)
_XXHASH64 = Fallback("hashing", "xxhash64", (t.BINARY, t.BIGINT), t.BIGINT)
_CRC32 = Fallback("hashing", "crc32", (t.BINARY,), t.BIGINT)
_DOUBLE_BITS = Fallback("hashing", "double_bits", (t.DOUBLE,), t.BIGINT)
_FLOAT_BITS = Fallback("hashing", "float_bits", (t.FLOAT,), t.INT)
_SHA2 = Fallback("binary", "sha2", (t.BINARY, t.INT), t.STRING)

define("md5", [_BYTES], t.STRING, "md5({})")
define("sha sha1", [_BYTES], t.STRING, "sha1({})")
function("crc32", _BYTES)(lambda value: _CRC32(_bytes_of(value)))


@function("sha2", _BYTES, known(t.INT))
def _sha2(value: Scalar, bits: int | None) -> Scalar:
    if bits in (0, 256):
        return build(t.STRING, "sha256({})", value)
    if bits in (224, 384, 512):
        return _SHA2(_bytes_of(value), constant(bits))
    return constant(None, t.STRING)


@function("hash", ANY, many(ANY))
def _hash(*values: Scalar) -> Scalar:
    return _chain(_MURMUR3, list(values), constant(_SEED))


@function("xxhash64", ANY, many(ANY))
def _xxhash64(*values: Scalar) -> Scalar:
    return _chain(_XXHASH64, list(values), constant(_SEED, t.BIGINT))


def _chain(kernel: Fallback, values: list[Scalar], seed: Scalar) -> Scalar:
    """Each value's hash is the seed of the next, and a NULL leaves the seed as it is."""
    for value in values:
        seed = share(lambda given, before: _step(kernel, given, before), value, seed)
    return seed


def _step(kernel: Fallback, value: Scalar, seed: Scalar) -> Scalar:
    match value.type:
        case t.VOID:
            return seed
        case t.StructType(fields):
            return _chain(kernel, [field_of(value, i) for i in range(len(fields))], seed)
        case t.ArrayType(element):
            member, before = (
                Scalar(sql("next.item"), element),
                Scalar(sql("so_far.seed"), seed.type),
            )
            template = (
                "coalesce(list_reduce(list_transform({0}, "
                "lambda item: {{'item': item, 'seed': {1}}}), "
                "lambda so_far, next: {{'item': next.item, 'seed': {2}}}, "
                "{{'item': CAST(NULL AS {3}), 'seed': {1}}}).seed, {1})"
            )
            nested = isinstance(element, t.ArrayType | t.StructType)
            step = _chain(kernel, [member], before)
            if nested and "list_reduce" in step.sql:
                raise DefinitionError("An array inside an array cannot be hashed.\nFlatten it.")
            return build(seed.type, template, value, seed, step, element)
    return build(seed.type, "coalesce({}, {})", kernel(_bytes_of(value), seed), seed)


def _bytes_of(value: Scalar) -> Scalar:
    """The bytes that Spark hashes."""
    match value.type:
        case t.BINARY:
            return value
        case t.STRING:
            return build(t.BINARY, "encode({})", value)
        case t.BOOLEAN | t.TINYINT | t.SMALLINT | t.INT:
            return _little_endian(build(t.INT, "CAST({} AS INTEGER)", value), 4)
        case t.BIGINT:
            return _little_endian(value, 8)
        case t.DATE:
            return _little_endian(build(t.BIGINT, "{} - DATE '1970-01-01'", value), 4)
        case t.TIMESTAMP | t.TIMESTAMP_NTZ:
            return _little_endian(build(t.BIGINT, "epoch_us({})", value), 8)
        case t.FLOAT:
            return _little_endian(_FLOAT_BITS(value), 4)
        case t.DOUBLE:
            return _little_endian(_DOUBLE_BITS(value), 8)
        case t.DecimalType(precision):
            digits = build(
                t.BIGINT, "CAST(replace(CAST({} AS VARCHAR), '.', '') AS HUGEINT)", value
            )
            return _little_endian(digits, 8) if precision <= 18 else _big_integer(digits)
        case t.IntervalType() if value.type != intervals.CALENDAR:
            size = 4 if intervals.is_year_month(value.type) else 8
            return _little_endian(intervals.length_of(value), size)
    raise DefinitionError(f"A value of type {str(value.type).upper()} cannot be hashed.")


def _little_endian(number: Scalar, size: int) -> Scalar:
    """Reversing the hex digits and then swapping each pair reverses the bytes."""
    template = (
        "unhex(regexp_replace(reverse(lpad(hex(CAST({} AS BIGINT)), 16, '0'))[:{}], "
        "'(.)(.)', '\\2\\1', 'g'))"
    )
    return build(t.BINARY, template, number, 2 * size)


def _big_integer(number: Scalar) -> Scalar:
    """The shortest big-endian two's complement, as Java's BigInteger has it."""
    template = (
        "unhex(regexp_replace(lpad(hex({}), 32, '0'), '^(?:(?:00)+([0-7].)|(?:FF)+([89A-F].))', "
        "'\\1\\2'))"
    )
    return build(t.BINARY, template, number)
