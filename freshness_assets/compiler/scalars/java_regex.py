"""Java's regular expressions, respelt for DuckDB's RE2 and for the `regex` package."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from regex import Pattern

LINE_ENDS = "\n\r\x85\u2028\u2029"

_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[pP](?:\{[^}]*\}|.)|\\u[0-9a-fA-F]{4}|\\x\{\w+\}|\\k<\w+>|\\0[0-7]{1,3}"
    r"|\\.|\[\^?\]?|\(\?[a-zA-Z-]+[:)]|\(\?(?:<?[=!]|>|<)|[*+?}]\+|&&|.",
    re.DOTALL,
)
_CLASSES = {
    "d": "0-9",
    "w": "a-zA-Z0-9_",
    "s": r" \t\n\x0B\f\r",
    "v": "\x0b\x0c" + LINE_ENDS,
    "h": " \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "ASCII": r"\x00-\x7F",
    "Cntrl": r"\x00-\x1F\x7F",
    "XDigit": "0-9a-fA-F",
    "Space": r" \t\n\x0B\f\r",
}
_END = rf"(?=(?:\r\n|[{LINE_ENDS}])?\Z)(?<!\r(?=\n))"
# In Java 17, which Databricks runs, a boundary knows every script although \w does not.
_WORD = r"[\p{L}\p{Nd}\p{Mn}_]"
_BOUNDARIES = {
    r"\b": rf"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": rf"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
_CASED = re.compile(r"[^\W\x00-\x7f]")
_BACKTRACKING = {
    r"\Z": _END,
    r"\R": rf"(?:\r\n|[\x0B\f{LINE_ENDS}])",
    **{token: token for token in ("(?=", "(?!", "(?<=", "(?<!", "(?>", "*+", "++", "?+", "}+")},
}


@dataclass(frozen=True)
class Translation:
    python: str
    re2: str | None
    """None if RE2 cannot run it. Its `$` and `\\b` differ from Java's on some texts."""


@lru_cache(maxsize=1024)
def translate(pattern: str) -> Translation:
    flags = "".join(re.findall(r"\(\?([a-zA-Z]+)(?:-[a-zA-Z]*)?[:)]", pattern))
    scoped = re.search(
        r"\(\?[a-zA-Z]*(?:[sm][a-zA-Z]*:|-[a-zA-Z]*[sm])|(?<!^)\(\?i?[sm]+i?\)", pattern
    )
    if set(flags) - set("imsu") or scoped:
        raise DefinitionError(
            f"The flags in the regular expression '{pattern}' are not supported."
            "\nUse (?i) anywhere, or (?s) and (?m) at the start."
        )
    return Translation(*_joined([_spelt(atom, flags) for atom in _atoms(pattern)]))


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> "Pattern":
    import regex

    try:
        return regex.compile("(?-f)" + translate(pattern).python, regex.VERSION1)
    except regex.error as error:
        raise DefinitionError(f"'{pattern}' is not a regular expression: {error.msg}.") from error


@lru_cache(maxsize=1024)
def replacement_parts(replacement: str, pattern: "Pattern") -> tuple[str | int, ...]:
    """The literal texts and group numbers of a replacement such as `$2-${name}`."""
    parts: list[str | int] = []
    tokens = re.findall(r"\\(.)|\$(\d+)|\$\{(\w+)\}|([^\\$]+)|.", replacement, re.DOTALL)
    for escaped, digits, name, text in tokens:
        size = len(digits)
        while size and int(digits[:size]) > pattern.groups:
            size -= 1
        if size:
            parts += [int(digits[:size]), digits[size:]]
        elif escaped or text or name in pattern.groupindex:
            parts.append(escaped or text or pattern.groupindex[name])
        else:
            raise DefinitionError(
                f"The replacement '{replacement}' names a group that the pattern lacks."
                "\nPut a backslash before a $ or \\ that stands for itself."
            )
    return tuple(parts)


def _atoms(pattern: str) -> Iterator[list[str]]:
    """Each token by itself, except that those of a character class come together."""
    atom: list[str] = []
    depth = 0
    for token in _TOKEN.findall(pattern):
        atom.append(token)
        depth += 1 if token[0] == "[" else -(token == "]" and depth > 0)
        if not depth:
            yield atom
            atom = []
    if atom:
        yield atom


def _spelt(atom: list[str], flags: str) -> tuple[str, str | None]:
    """Without the flag `u`, Java ignores the case of ASCII letters only."""
    pieces = [_outside_class(atom[0], flags)]
    for before, token in pairwise(atom):
        is_dash = token == "-" and before[0] == "\\" and _named_class(before)[0] is not None
        pieces.append(_in_class(r"\-" if is_dash else token))
    python, re2 = _joined(pieces)
    if "i" not in flags or "u" in flags or not _CASED.search(python):
        return python, re2
    if len(atom) > 1:
        return rf"(?:(?=[\x00-\x7F]){python}|(?![\x00-\x7F])(?-i:{python}))", None
    return _CASED.sub(r"(?-i:\g<0>)", python), re2 and _CASED.sub(r"(?-i:\g<0>)", re2)


def _joined(pieces: list[tuple[str, str | None]]) -> tuple[str, str | None]:
    """RE2 can run the whole only if it can run every piece."""
    python = "".join(spelling for spelling, _ in pieces)
    re2 = [spelling for _, spelling in pieces if spelling is not None]
    return python, "".join(re2) if len(re2) == len(pieces) else None


def _outside_class(token: str, flags: str) -> tuple[str, str | None]:
    """The token for Python and for RE2."""
    if token in _BACKTRACKING:
        return _BACKTRACKING[token], None
    if token == "$":
        return (rf"(?=[{LINE_ENDS}]|\Z)(?<!\r(?=\n))", None) if "m" in flags else (_END, token)
    if token == "^" and "m" in flags:
        return rf"(?:\A|(?<=[{LINE_ENDS}])(?<!\r(?=\n)))(?!\Z)", None
    if token in _BOUNDARIES:
        return _BOUNDARIES[token], token
    if token == r"\z":
        return r"\Z", token
    if re.fullmatch(r"\\[1-9]|\\k<\w+>", token):
        return token.replace(r"\k", r"\g"), None
    if token == "." and "s" not in flags:
        token = f"[^{LINE_ENDS}]"
    elif token == "(?<":
        token = "(?P<"
    elif token.startswith("(?"):
        token = token.replace("u", "")
    elif token.startswith("\\"):
        members, negated = _named_class(token)
        return _escape(token) if members is None else (f"[{'^' * negated}{members}]",) * 2
    return token, token


def _in_class(token: str) -> tuple[str, str | None]:
    if token[0] == "[" or token == "&&":
        return token, None
    if token[0] != "\\":
        # These would be a set operation or a POSIX class, which Java does not have.
        return (re.sub(r"[|~:]", r"\\\g<0>", token),) * 2
    members, negated = _named_class(token)
    if members is None:
        return _escape(token)
    return (f"[^{members}]", None) if negated else (members, members)


def _named_class(token: str) -> tuple[str | None, bool]:
    name = token[3:-1] if token[1:3] in ("p{", "P{") else token[1:].lower()
    return _CLASSES.get(name), token[1:2].isupper()


def _escape(token: str) -> tuple[str, str | None]:
    text: str | None
    if token.startswith(r"\Q"):
        text = token[2:].removesuffix(r"\E")
    elif token.startswith((r"\u", r"\x{", r"\0")) and len(token) > 2:
        text = chr(int(token[2:].strip("{}"), 8 if token[1] == "0" else 16))
    elif token[1:2] in ("p", "P"):
        return token, token if len(token.strip("}")) <= 5 else None
    elif token[1:].isascii() and token[1:].isalnum():
        return token, token if token[1] in "tnrfaxbBA" else None
    else:
        text = token[1:] or None
    spelt = (
        token if text is None else re.sub(r"[ -/:-@\[-`{-~]", lambda m: rf"\x{ord(m[0]):02x}", text)
    )
    return spelt, spelt
