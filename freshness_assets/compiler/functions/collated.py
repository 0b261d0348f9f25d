"""What each function does with collated strings. One that is not listed here refuses them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from freshness_assets.compiler.functions import aggregates
from freshness_assets.compiler.functions.elements import element_type
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.reducers import ReducedRows, Reducer
from freshness_assets.compiler.scalars import collations
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type, unify
from freshness_assets.compiler.scalars.collations import BINARY, LOWER_CASE, comparison_key
from freshness_assets.compiler.scalars.expressions import build, share
from freshness_assets.compiler.scalars.kinds import is_collated, uncollated
from freshness_assets.compiler.scalars.registry import Function, FunctionContext, function
from freshness_assets.compiler.scalars.signatures import LambdaArgument, kind, known
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

Apply = Callable[[Sequence[Scalar]], Scalar]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMPARING = _names("= == <=> equal_null != <> < <= > >= between in nullif greatest least")
_CARRYING = _COMPARING | _names(
    "collate case if iff coalesce nvl ifnull nvl2 isnull isnotnull typeof array named_struct map "
    "map_keys map_values map_entries element_at try_element_at get size cardinality array_size "
    "array_append array_prepend array_insert array_compact array_repeat flatten slice shuffle "
    "sort_array array_sort array_min array_max transform filter exists forall aggregate reduce "
    "zip_with transform_values map_filter"
)
"""These pass values on with their types, and compare them only by their keys."""
_KEEPING = _names(
    "concat || concat_ws substring substr left right repeat reverse lpad rpad overlay elt mask "
    "array_join hex upper ucase lower lcase"
)
"""These compare nothing, and their result has the collation of their arguments."""
_DROPPING = _names(
    "length len char_length character_length octet_length bit_length ascii base64 unbase64 "
    "unhex md5 sha sha1 sha2 crc32 encode levenshtein soundex format_number "
    "to_json to_csv from_json from_csv parse_json try_parse_json get_json_object to_date "
    "to_timestamp to_number string binary boolean tinyint smallint int bigint float double decimal "
    "date timestamp time + - * / % div"
)
"""These compare nothing, and their result has no collation."""
_OWN_CASES = ("tr", "az", "lt", "el")
"""The languages in which `upper` and `lower` have rules of their own."""
_SEARCHES = {"contains": ("", ""), "startswith": ("^", ""), "endswith": ("", "$")}
_DOTTED_I = "\U0010ffff"
"""Stands for İ in a text that is searched, where no match may begin or end inside a letter."""
_CARRYING_REDUCERS = _names("min max first last max_by min_by lag lead nth_value collect_list")


@function(
    "collate",
    kind("STRING", lambda given: uncollated(given) == t.STRING, t.STRING),
    known(t.STRING),
)
def _collate(text: Scalar, name: str | None) -> Scalar:
    return collations.relabelled(text, collations.collated_string(str(name), explicit=True))


def call_collated(
    called: Function, arguments: Sequence[Scalar | LambdaArgument], context: FunctionContext
) -> Scalar:
    """A call of which some argument holds a collated string."""
    name, values = called.name, [a for a in arguments if isinstance(a, Scalar)]
    if name in _COMPARING or name in _SEARCHES:
        _require_one_collation(name, values)
    if name in _CARRYING:
        return called.apply(arguments, context)
    plain = [cast(a, uncollated(a.type)) if isinstance(a, Scalar) else a for a in arguments]
    if name in _DROPPING:
        return called.apply(plain, context)
    if name in ("format_string", "printf"):
        return collations.relabelled(called.apply(plain, context), _text_type(values[0]))
    found = _collation_of(values)
    if found.collation == BINARY or _keeps(name, values, found):
        result = called.apply(plain, context)
        strings = t.with_leaves(result.type, lambda leaf: found if leaf == t.STRING else leaf)
        return result if isinstance(result.type, t.MapType) else cast(result, strings)
    called.apply(plain, context)  # Raises if the arguments are not what the function takes.
    if by_keys := _over_arrays(name, values, lambda keys: called.apply(keys, context)):
        return by_keys
    if found.collation == LOWER_CASE and name in _SEARCHES:
        return _search(name, *(cast(value, t.STRING) for value in values))
    if found.collation == LOWER_CASE and name in ("like", "ilike") and len(values) == 2:
        template = "replace(lower({}), 'ς', 'σ')"  # noqa: RUF001
        return called.apply([build(t.STRING, template, value) for value in values], context)
    raise _refusal(name, found)


def reduce_collated(reducer: Reducer, rows: ReducedRows, given: Sequence[Scalar]) -> Scalar | None:
    """The aggregates that tell collated strings apart. None for one that only passes them on."""
    name, value = reducer.name, given[0]
    if name in ("count", "approx_count_distinct"):
        keys = map(comparison_key, given if name == "count" else [value])
        return aggregates.count(replace(rows, distinct=rows.distinct or name != "count"), *keys)
    if name == "listagg":
        return _listed(rows, value, *given[1:])
    if name == "collect_list" and rows.distinct:
        return _distinct(aggregates.collected(replace(rows, distinct=False), value))
    if name in _CARRYING_REDUCERS:
        return None
    raise _refusal(name, _collation_of(given))


def _refusal(name: str, found: t.CollatedString) -> DefinitionError:
    return DefinitionError(
        f"{name} is not supported for strings with the collation {found.collation}.\n"
        "To have it compare bytes, write COLLATE UTF8_BINARY after the string."
    )


def _collation_of(values: Sequence[Scalar]) -> t.CollatedString:
    inner = [kind for value in values for kind in t.nested_types(value.type)]
    collated = [kind for kind in inner if isinstance(kind, t.CollatedString)]
    found = common_type(sorted(collated, key=lambda each: not each.explicit))
    assert isinstance(found, t.CollatedString)
    return found


def _require_one_collation(name: str, values: Sequence[Scalar]) -> None:
    """A column's own UTF8_BINARY is as strong as another column's collation."""
    is_mixed = any(value.type == t.STRING and value.column for value in values)
    if is_mixed and not _collation_of(values).explicit:
        raise DefinitionError(
            f"{name} is given columns with different collations.\nChoose one with COLLATE."
        )


def _keeps(name: str, values: Sequence[Scalar], found: t.CollatedString) -> bool:
    if name in ("upper", "ucase", "lower", "lcase"):
        return found.collation.split("_")[0] not in _OWN_CASES
    if name in ("trim", "ltrim", "rtrim", "btrim"):
        return len(values) == 1
    inner = (kind for value in values for kind in t.nested_types(value.type))
    return name in _KEEPING and not any(isinstance(kind, t.StructType) for kind in inner)


def _search(name: str, text: Scalar, sought: Scalar) -> Scalar:
    marked = collations.in_lower_case(build(t.STRING, "replace({}, 'İ', {})", text, _DOTTED_I))
    two = "İ".lower()
    template = "regexp_matches({}, {} || replace(regexp_escape({}), regexp_escape({}), {}) || {})"
    start, end = _SEARCHES[name]
    lowered = collations.in_lower_case(sought)
    return build(t.BOOLEAN, template, marked, start, lowered, two, f"(?:{two}|{_DOTTED_I})", end)


def _over_arrays(name: str, values: Sequence[Scalar], apply: Apply) -> Scalar | None:
    match name, values:
        case "array_distinct", [array]:
            return _distinct(array)
        case "array_contains" | "array_position", [array, value]:
            wide = common_type([element_type(array), value.type])
            alike = cast(array, t.ArrayType(wide)), cast(value, wide)
            return apply(list(map(comparison_key, alike)))
        case "arrays_overlap", _:
            return apply(list(map(comparison_key, unify(values))))
        case "array_union", _:
            left, right = unify(values)
            return _distinct(build(left.type, "{} || {}", left, right))
        case "array_intersect" | "array_except", _:
            left, right = unify(values)
            return _among(_distinct(left), right, wanted=name == "array_intersect")
    return None


def _distinct(array: Scalar) -> Scalar:
    template = "list_filter({0}, lambda e, i: list_position({1}, {1}[i]) = i)"
    return share(lambda given: build(given.type, template, given, comparison_key(given)), array)


def _among(array: Scalar, others: Scalar, *, wanted: bool) -> Scalar:
    template = (
        "CASE WHEN {2} IS NOT NULL THEN "
        "list_filter({0}, lambda e, i: (list_position({2}, {1}[i]) IS NOT NULL) = {3}) END"
    )
    theirs = comparison_key(others)
    return share(lambda a: build(a.type, template, a, comparison_key(a), theirs, wanted), array)


def _listed(rows: ReducedRows, value: Scalar, separator: Scalar | None = None) -> Scalar:
    if separator and not separator.constant:
        raise DefinitionError("The separator of listagg must be a constant.")
    values = aggregates.collected(replace(rows, distinct=False), value)
    between = str(separator.constant.value or "") if separator and separator.constant else ""
    kept = _distinct(values) if rows.distinct else values
    return build(_text_type(value), "list_aggr({}, 'string_agg', {})", kept, between)


def _text_type(value: Scalar) -> t.DataType:
    return value.type if is_collated(value.type) else t.STRING
