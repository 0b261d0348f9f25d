"""Parsing text that holds `${a.b}` references and `${if(condition, then, otherwise)}`."""

import re
from dataclasses import dataclass

from freshness_assets.problems import DefinitionError, SourceLocation

MAX_DEPTH = 32

_PATH = r"[A-Za-z_][\w-]*+(?:\.[\w-]++|\[[0-9]{1,9}\])*+"
_START = re.compile(rf"\$\{{\s*+(?:({_PATH})\s*+\}}|(?=\w++\s*+\())")
_TOKEN = re.compile(
    rf"""\s*+("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?[0-9]++(?:\.[0-9]++)?|{_PATH}"""
    r"|==|!=|&&|\|\||\$\{|[!(),}])"
)
_PRECEDENCE = (("||",), ("&&",), ("==", "!="))


@dataclass(frozen=True)
class Reference:
    path: tuple[str, ...]

    def __str__(self) -> str:
        return "${" + ".".join(self.path) + "}"


@dataclass(frozen=True)
class ConditionalExpression:
    """`if`, `!`, `==`, `!=`, `&&` or `||`."""

    operator: str
    operands: "tuple[Expression, ...]"


Expression = str | Reference | ConditionalExpression


def parse_template(text: str, origin: SourceLocation) -> list[Expression]:
    """The parts to join. Anything else after a `$`, such as `${HOME:-/}`, stays text."""
    parts: list[Expression] = []
    position = 0
    while start := _START.search(text, position):
        parts.append(text[position : start.start()])
        if start[1]:
            parts.append(_reference(start[1]))
            position = start.end()
        else:
            parser = _Parser(text, start.end(), origin)
            parts.append(parser.enclosed("}", 0))
            position = parser.position
    return [part for part in (*parts, text[position:]) if part != ""]


def _reference(path: str) -> Reference:
    return Reference(tuple(re.findall(r"[\w-]+", path)))


class _Parser:
    def __init__(self, text: str, position: int, origin: SourceLocation) -> None:
        self._text = text
        self._origin = origin
        self.position = position

    def enclosed(self, closer: str, depth: int) -> Expression:
        expression = self._binary(0, depth)
        if not self._take(closer):
            raise self._error(f'expected "{closer}"')
        return expression

    def _binary(self, level: int, depth: int) -> Expression:
        if level == len(_PRECEDENCE):
            return self._operand(depth)
        left = self._binary(level + 1, depth)
        while operator := self._take(*_PRECEDENCE[level]):
            depth += 1
            left = ConditionalExpression(operator, (left, self._binary(level + 1, depth)))
        return left

    def _operand(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise self._error(f"it is nested more than {MAX_DEPTH} deep")
        token = self._take() or ""
        if token == "!":
            return ConditionalExpression("!", (self._operand(depth + 1),))
        if token in ("(", "${"):
            return self.enclosed(")" if token == "(" else "}", depth + 1)
        if token.startswith(("'", '"')):
            return re.sub(r"\\(.)", r"\1", token[1:-1])
        if token in ("true", "false") or re.match(r"-?[0-9]", token):
            return token
        if not re.match(r"\w", token):
            raise self._error("expected a value")
        if not self._take("("):
            return _reference(token)
        if token != "if":
            raise self._error(f'"{token[:50]}" is not a function')
        return ConditionalExpression(
            "if", tuple(self.enclosed(closer, depth + 1) for closer in ",,)")
        )

    def _take(self, *wanted: str) -> str | None:
        match = _TOKEN.match(self._text, self.position)
        if not match or (wanted and match[1] not in wanted):
            return None
        self.position = match.end()
        return match[1]

    def _error(self, cause: str) -> DefinitionError:
        return DefinitionError(
            f"This ${{…}} cannot be read: {cause} at character {self.position + 1}.\n"
            'Write it like ${if(bundle.target == "prod", "UNPAUSED", "PAUSED")}.',
            self._origin,
        )
