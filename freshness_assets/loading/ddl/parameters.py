"""Fills parameters into a statement.

`${name}` is replaced by its text wherever it stands, as in a pipeline. `:name` and `{{name}}`
become literals, as in a SQL task, so their values can never be read as SQL. `IDENTIFIER(…)`
then turns a constant string into a name.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import accumulate

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import (
    identifier_clause,
    quote_name,
    quote_string,
    spelled,
)
from freshness_assets.compiler.parsing.tokens import (
    Lexeme,
    Token,
    is_code,
    plain_text,
    scan,
    string_value,
)
from freshness_assets.loading.ddl.limits import require_short
from freshness_assets.problems import Problem, SourceLocation, did_you_mean

_UNUSUAL = re.compile(r"[^\t\n -~]")
_SUBSTITUTION = re.compile(r"\$\{([^{}\n]{1,255})\}")
_MOUSTACHE = re.compile(r"\{\{\s*([^{}\s]{1,255})\s*\}\}")
_CLAUSES = {"AS", "BY", "TBLPROPERTIES", "FUNCTION", "FLOW", "FILTER"}
_BEFORE_A_VALUE = re.compile(
    "SELECT|WHERE|AND|OR|NOT|ON|WHEN|THEN|ELSE|CASE|BY|LIMIT|OFFSET|BETWEEN|LIKE|ILIKE|RLIKE"
    r"|HAVING|QUALIFY|VALUES|RETURN|DISTINCT|FROM|CATALOG|SCHEMA|USE|OF|[^\w)\]:]+"
)


class SqlConstant(str):
    """A parameter's value that is spelled as SQL already."""


@dataclass(frozen=True)
class Filled:
    text: str
    missing: tuple[Problem, ...]
    """The parameters without a value. A word or a literal of their name stands in for each."""
    unusable: bool
    """False if they are all inside strings, where they stay as they were written."""


def fill(text: str, origin: SourceLocation, values: Mapping[str, object]) -> Filled:
    """Also straightens curly quotes, odd spaces and line ends."""
    require_short(len(text), origin)
    filler = _Filler(origin, values)
    if _UNUSUAL.search(text):
        text = "".join(map(plain_text, scan(text)))
    if "${" in text:
        text = filler.substitute(text)
    if ":" in text or "{{" in text:
        text = filler.bind(text)
    if "identifier" in text.lower():
        text = _resolve_identifiers(text, origin)
    return Filled(text, tuple(filler.missing.values()), filler.unusable)


def without_unset_options(
    text: str, origin: SourceLocation, values: Mapping[str, object]
) -> tuple[str, list[Problem]]:
    """Leaves out, with a warning, an unset `${name}` that is a statement or ends a column list.

    Databricks reads any unset parameter as empty, and projects rely on that for optional statements
    and constraints. Anywhere else it would change a name, a path or a value, so it stays an error.
    """
    warnings = []
    for token in reversed(_optional_parts(text) if "${" in text else ()):
        if (name := token.text[2:-1].strip()) not in values:
            message = f"The parameter {token.text} has no value, so it is left out."
            line = origin.down(text.count("\n", 0, token.start))
            warnings.append(Problem(message + did_you_mean(name, values), line, "warning"))
            text = text[: token.start] + text[token.end :]
    return text, warnings


def _optional_parts(text: str) -> list[Token]:
    tokens = list(filter(is_code, scan(text)))
    if all(token.text.startswith("${") for token in tokens):
        return tokens
    return _ending_column_list(tokens)


def _ending_column_list(tokens: list[Token]) -> list[Token]:
    """The `${name}`s that stand by themselves between a column list's last item and its end."""
    keys = [token.key for token in tokens]
    head = keys[: keys.index("(")] if "(" in keys else []
    if head[:1] != ["CREATE"] or not {"TABLE", "VIEW"} & set(head) or _CLAUSES & set(head):
        return []
    depths = accumulate((key == "(") - (key == ")") for key in keys[len(head) :])
    end = len(head) + next((n for n, depth in enumerate(depths) if not depth), 0)
    start = end
    while tokens[start - 1].text.startswith("${") and (
        tokens[start - 2].end < tokens[start - 1].start or keys[start - 2] in ("(", ",")
    ):
        start -= 1
    # In `(id ${type})` the first is the rest of a column.
    follows_name = keys[start - 1] not in ("(", ",") and keys[start - 2] in ("(", ",")
    return tokens[start + follows_name : end]


class _Filler:
    def __init__(self, origin: SourceLocation, values: Mapping[str, object]) -> None:
        self._origin = origin
        self._values = values
        self.missing: dict[str, Problem] = {}
        self.unusable = False

    def substitute(self, text: str) -> str:
        pieces, position, length = [], 0, len(text)
        for token in filter(is_code, scan(text)):
            for match in _SUBSTITUTION.finditer(text, token.start, token.end):
                value = self._text_for(match, in_string=token.kind is Lexeme.STRING)
                length += len(value)
                require_short(length, self._origin)
                pieces += [text[position : match.start()], value]
                position = match.end()
        return "".join(pieces) + text[position:]

    def _text_for(self, match: re.Match[str], in_string: bool) -> str:
        name = match[1].strip()
        value = self._value(name, match[0], match.string, match.start())
        if name in self._values:
            return str(value)
        if in_string:
            return match[0]
        self.unusable = True
        # `${columns} ${constraints}` stays readable with one stand-in, and not with two.
        follows = match.string[max(match.start() - 200, 0) : match.start()].rstrip().endswith("}")
        return "" if follows else str(value)

    def bind(self, text: str) -> str:
        tokens = list(filter(is_code, scan(text)))
        pieces, position, length = [], 0, len(text)
        for index, token in enumerate(tokens):
            start, bound = token.start, None
            if token.kind is Lexeme.PLACEHOLDER and token.text[0] == "{":
                bound = self._constant(token.text[2:-2].strip(), token.text, text, start)
            elif token.kind is Lexeme.STRING and _MOUSTACHE.search(token.text):
                bound = self._bind_in_string(token)
            elif index > 1 and self._is_marker(tokens[index - 2], tokens[index - 1], token):
                start -= 1
                bound = self._constant(token.text, ":" + token.text, text, start)
            if bound is not None:
                length += len(bound)
                require_short(length, self._origin)
                pieces += [text[position:start], bound]
                position = token.end
        return "".join(pieces) + text[position:]

    def _is_marker(self, before: Token, colon: Token, name: Token) -> bool:
        """`:name` where a value may stand, which rules out `column:path` and `value::type`."""
        if (
            colon.text != ":"
            or not name.text.replace("_", "a").isalnum()
            or colon.end != name.start
        ):
            return False
        expects_value = bool(_BEFORE_A_VALUE.fullmatch(before.key))
        if before.end == colon.start:
            return expects_value and before.kind is Lexeme.SYMBOL
        return expects_value or name.text in self._values

    def _constant(self, name: str, written: str, text: str, offset: int) -> str:
        self.unusable |= name not in self._values
        return literal(self._value(name, written, text, offset))

    def _bind_in_string(self, token: Token) -> str | None:
        """Braces are common in text, so only those that name a parameter are touched."""
        before = string_value(token, self._origin)
        after = _MOUSTACHE.sub(lambda match: str(self._values.get(match[1], match[0])), before)
        return None if after == before else quote_string(after)

    def _value(self, name: str, written: str, text: str, offset: int) -> object:
        if name in self._values:
            return self._values[name]
        if name not in self.missing and len(self.missing) < 20:
            advice = did_you_mean(name, self._values) or (
                f"\nSet \"{name}\" in the pipeline's configuration, the task's parameters, "
                f"`parameters` in freshness.yml, or with SET {name} = … above."
            )
            line = self._origin.down(text.count("\n", 0, offset))
            self.missing[name] = Problem(f"The parameter {written} has no value.{advice}", line)
        return re.sub(r"\W", "_", name)


def literal(value: object) -> str:
    """A Python value as a constant of Databricks SQL."""
    if isinstance(value, SqlConstant):
        return value
    if isinstance(value, list | tuple):
        return f"array({', '.join(map(literal, value))})"
    if value is None or isinstance(value, int | float | Decimal | bytes | date):
        text = spelled(value)
        return f"({text})" if text.startswith("-") else text  # After a minus, it would be `--`.
    return quote_string(str(value))


def _resolve_identifiers(text: str, origin: SourceLocation) -> str:
    cursor = Cursor(text, origin)
    pieces, position = [], 0
    while not cursor.done:
        first = cursor.peek()
        is_clause = cursor.peek(2).kind is Lexeme.STRING or cursor.at("IDENTIFIER ( CONCAT (")
        if not (is_clause and cursor.at("IDENTIFIER (")):
            cursor.take()
            continue
        name = ".".join(map(quote_name, identifier_clause(cursor)))
        end = cursor.peek(-1).end
        pieces += [text[position : first.start], name, "\n" * text.count("\n", first.start, end)]
        position = end
    return "".join(pieces) + text[position:]
