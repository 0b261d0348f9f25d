"""The operands and suffixes that sqlglot would change or lose, so that we read them ourselves."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import data_types, keywords, literals
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.compiler.parsing.versions import table_version, without_version
from freshness_assets.definitions.types import STRING
from freshness_assets.problems import DefinitionError, SourceLocation

Suffix = Callable[[tree.Expression], tree.Expression]


def syntax_error(cursor: Cursor, wanted: str) -> DefinitionError:
    token = cursor.peek()
    if token.kind is Lexeme.UNCLOSED:
        mark = "*/" if token.text.startswith("/*") else token.text[0]
        return cursor.error(f"This quote or comment never ends.\nClose it with {mark}.")
    found = "the end" if cursor.done else f'"{token.text[:60]}"'
    return cursor.error(f"Syntax error: expected {wanted} but found {found}.")


def operand(cursor: Cursor) -> tree.Expression:
    """A constant, a dotted name or a star."""
    at, key = cursor.origin, cursor.key()
    if constant := literals.constant(cursor):
        return constant
    if key == "?":
        raise cursor.unsupported("The parameter marker ?", "Name the parameter, as in :day.")
    if key == ":" and cursor.at_name(1):
        raise cursor.error(f"The parameter :{cursor.peek(1).text} has no value.")
    is_keyword = key in keywords.NO_OPERANDS and cursor.key(1) not in keywords.AFTER_NAMES
    if is_keyword or not (cursor.at_name() or key == "*"):
        raise syntax_error(cursor, "an expression")
    parts = () if key == "*" else _dotted(cursor)
    if not cursor.accept(". *" if parts else "*"):
        return tree.Name(at, parts)
    if not cursor.at("EXCEPT (") or keywords.at_query(cursor, 2):
        return tree.Star(at, parts)
    cursor.expect("EXCEPT (")
    excluded = cursor.listed(lambda: tree.Name(cursor.origin, _dotted(cursor)))
    cursor.expect(")")
    return tree.Star(at, parts, tuple(excluded))


def table(cursor: Cursor, streaming: bool) -> tree.TableReference:
    """The name of a table or of a table function."""
    if not cursor.at_name() or cursor.at("WHERE", "SELECT"):
        raise syntax_error(cursor, "a table")
    at, start, parts = cursor.origin, cursor.peek().start, _dotted(cursor)
    span, version = (start, cursor.peek(-1).end), table_version(cursor)
    if not version:
        parts, version = without_version(parts, at)
    if version and cursor.at("("):
        raise syntax_error(cursor, "an alias")
    return tree.TableReference(at, parts, streaming, span=span, version=version)


def with_options(cursor: Cursor, table: tree.TableReference) -> tree.TableReference:
    """Reads `WITH (option => value)` after a table, if it is there."""
    if cursor.key() == "WITH" and cursor.key(1) == "(":
        cursor.take()
        for setting in cursor.bracketed(lambda: _skips_change_commits(cursor)):
            table = replace(table, skip_change_commits=setting)
        table = replace(table, span=table.span and (table.span[0], cursor.peek(-1).end))
    return table


class WrittenWatermark(NamedTuple):
    """The clause, with its event time still as text."""

    at: SourceLocation
    time: str
    name: str | None
    delay: tree.Expression


def watermark(cursor: Cursor) -> WrittenWatermark:
    """`WATERMARK expression [AS name] DELAY OF interval`"""
    cursor.expect("WATERMARK")
    at, start = cursor.origin, cursor.peek().start
    while not (cursor.done or cursor.at("AS", "DELAY OF", ")")):
        cursor.position += cursor.after_parentheses() if cursor.at("(") else 1
    time = cursor.text[start : cursor.peek(-1).end]
    name = cursor.identifier() if cursor.accept("AS") else None
    if not cursor.accept("DELAY OF"):
        raise DefinitionError("Write WATERMARK column DELAY OF INTERVAL 10 MINUTES.", at)
    return WrittenWatermark(at, time, name, operand(cursor))


def sample(cursor: Cursor) -> tree.Sample:
    """`TABLESAMPLE (10 PERCENT | 5 ROWS | BUCKET 1 OUT OF 4) [REPEATABLE (seed)]`"""
    found = tree.Sample(cursor.origin, None)
    cursor.expect("TABLESAMPLE (")
    if cursor.accept("BUCKET"):
        part, _, whole = cursor.integer(), cursor.expect("OUT OF"), cursor.integer()
        found = replace(found, fraction=part / whole if whole else -1)
    else:
        amount = operand(cursor)
        if cursor.expect("PERCENT", "ROWS") == "ROWS":
            found = replace(found, rows=amount)
        else:
            value = amount.value if isinstance(amount, tree.Literal) else None
            found = replace(
                found,
                fraction=float(value) / 100 if isinstance(value, int | float | Decimal) else -1,
            )
    if not 0 <= found.fraction <= 1:
        raise cursor.error("TABLESAMPLE takes between 0 and 100 percent of the rows.")
    cursor.expect(")")
    if cursor.accept("REPEATABLE ("):
        found = replace(found, seed=cursor.integer())
        cursor.expect(")")
    return found


def suffix(cursor: Cursor) -> Suffix | None:
    """`.field`, `::type`, `:json.path` or `COLLATE name`, as what it makes of its operand."""
    if cursor.key() not in (".", "::", "?::", ":", "COLLATE"):
        return None
    key = cursor.take().key
    if key in (".", ":") and not (cursor.at_name() or cursor.at("[")):
        raise syntax_error(cursor, "a name")
    if key == ".":
        name = cursor.identifier()
        return lambda value: tree.Member(value.at, value, name)
    if key == ":":
        steps = _json_path(cursor)
        return lambda value: tree.JsonPath(value.at, value, steps)
    if key == "COLLATE":
        named = tree.Literal(cursor.origin, data_types.collation(cursor), STRING)
        return lambda value: tree.Call(value.at, ("collate",), (value, named))
    wanted = data_types.data_type(cursor)
    return lambda value: tree.Cast(value.at, value, wanted, key == "?::")


def _dotted(cursor: Cursor) -> tuple[str, ...]:
    if cursor.key() == "IDENTIFIER" and cursor.key(1) == "(":
        return literals.identifier_clause(cursor)
    parts = [cursor.identifier()]
    while cursor.key() == "." and cursor.at_name(1):
        cursor.take()
        parts.append(cursor.identifier())
    return tuple(parts)


def _json_path(cursor: Cursor) -> tuple[tree.PathStep, ...]:
    steps = [] if cursor.at("[") else _path_keys(cursor)
    while key := cursor.accept(".", "["):
        if key == ".":
            steps += _path_keys(cursor)
            continue
        if cursor.peek().kind is Lexeme.STRING:
            steps.append(tree.PathStep(cursor.string(), exact=True))
        elif cursor.at("-"):
            raise syntax_error(cursor, "a whole number")
        else:
            steps.append(tree.PathStep(None if cursor.accept("*") else cursor.integer()))
        cursor.expect("]")
    return tuple(steps)


def _path_keys(cursor: Cursor) -> list[tree.PathStep]:
    """Spark drops the backticks and then reads the path, so a dot inside them still separates."""
    at, name = cursor.origin, cursor.identifier()
    if "[" in name or not all(keys := name.split(".")):
        raise DefinitionError(
            f"`{name}` is not a key of a :path.\nWrite it as a string in brackets: ['{name}'].", at
        )
    return list(map(tree.PathStep, keys))


def _skips_change_commits(cursor: Cursor) -> bool:
    at = cursor.origin
    name = cursor.string() if cursor.peek().kind is Lexeme.STRING else ".".join(_dotted(cursor))
    if name.lower() != "skipchangecommits":
        raise DefinitionError(
            f"The read option {name} is not supported.\nThe only one is skipChangeCommits.", at
        )
    cursor.accept("=>", "=")
    if cursor.at(")", ","):
        return True
    setting = (literals.folded_text(operand(cursor)) or "").lower()
    if setting not in ("true", "false"):
        raise DefinitionError("skipChangeCommits is true or false.", at)
    return setting == "true"
