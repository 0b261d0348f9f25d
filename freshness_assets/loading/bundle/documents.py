"""Reading YAML and JSON files into nodes, within limits on size, nesting and aliases."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.storage.text import encoding_of, read_text

MAX_BYTES = 2**20
MAX_DEPTH = 64
MAX_VALUES = 200_000
"""In one file, counting what an alias stands for each time it is used."""

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_PLAIN_TAG = re.compile(r"tag:yaml.org,2002:(str|int|float|bool|map|seq)")
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class _DocumentEvent:
    kind: str
    """One of `{`, `[`, `end`, `scalar` and `alias`."""
    line: int
    text: str | None = None
    anchor: str | None = None
    quoted: bool = False


def file_head(root: Path, file: str) -> str:
    """The start of a file as text, in which to spot a key without parsing files of data."""
    path = root / file
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES)
    return content.decode(encoding_of(content) or "utf-8", "ignore")


def read_document(root: Path, file: str) -> ConfigNode:
    """`file` is relative to `root`. An empty file gives a null node."""
    path = root / file
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise DefinitionError(
            "The file is larger than 1 MB, the limit for YAML and JSON.\nSplit it.",
            SourceLocation(file),
        )
    return parse_document(read_text(path, file), file)


def parse_document(text: str, file: str) -> ConfigNode:
    tokens = (
        _json_tokens(text, file) if file.lower().endswith(".json") else _yaml_tokens(text, file)
    )
    builder = _Builder(tokens, file)
    documents = [node for token in tokens if (node := builder.build(token, "the file", 0))]
    if len(documents) > 1:
        raise documents[1].error("A second YAML document starts here.\nGive it a file of its own.")
    return documents[0] if documents else ConfigNode(None, SourceLocation(file))


class _Builder:
    def __init__(self, tokens: Iterator[_DocumentEvent], file: str) -> None:
        self._tokens = tokens
        self._file = file
        self._anchors: dict[str, ConfigNode] = {}
        self._values = 0

    def build(self, token: _DocumentEvent, name: str, depth: int) -> ConfigNode:
        node = ConfigNode(
            token.text, SourceLocation(self._file, token.line), name, quoted=token.quoted
        )
        self._count(node, depth)
        anchors_before = len(self._anchors)
        if token.kind == "alias":
            if token.text not in self._anchors:
                raise node.error(
                    f'"*{token.text}" is an alias of nothing above it.\n'
                    "Put the value in quotes if it is text."
                )
            anchored = self._anchors[token.text]
            node = replace(node, value=anchored.value, quoted=anchored.quoted)
            self._count_copy(node, node, depth)
        elif token.kind == "[":
            node = node.holding([self.build(item, name, depth + 1) for item in self._until_end()])
        elif token.kind == "{":
            node = node.holding(self._entries(depth + 1))
        if token.anchor:
            self._anchors[token.anchor] = node
        return replace(node, has_anchor=True) if len(self._anchors) > anchors_before else node

    def _entries(self, depth: int) -> dict[str, ConfigNode]:
        inherited: dict[str, ConfigNode] = {}
        entries: dict[str, ConfigNode] = {}
        for token in self._until_end():
            key = self.build(token, "key", depth)
            if not isinstance(key.value, str | None):
                raise key.error("A value here starts with {{ or is not a key.\nPut it in quotes.")
            name = key.text("null")
            child = replace(self.build(next(self._tokens), name, depth), origin=key.origin)
            if name == "<<":
                for base in child.value if isinstance(child.value, list) else [child]:
                    inherited = {**base.mapping(), **inherited}
            elif name in entries:
                raise key.error(
                    f'"{name}" is already set on line {entries[name].origin.line}.\nKeep only one.'
                )
            else:
                entries[name] = child
        return inherited | entries

    def _until_end(self) -> Iterator[_DocumentEvent]:
        while (token := next(self._tokens)).kind != "end":
            yield token

    def _count_copy(self, alias: ConfigNode, node: ConfigNode, depth: int) -> None:
        if not isinstance(node.value, str | None):
            for child in node.value.values() if isinstance(node.value, Mapping) else node.value:
                self._count(alias, depth + 1)
                self._count_copy(alias, child, depth + 1)

    def _count(self, node: ConfigNode, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise node.error(f"Values are nested more than {MAX_DEPTH} deep.\nFlatten them.")
        if self._values > MAX_VALUES:
            raise node.error(
                f"The file holds more than {MAX_VALUES:,} values, with its aliases expanded.\n"
                "Split it, or use fewer aliases."
            )


def _json_tokens(text: str, file: str) -> Iterator[_DocumentEvent]:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise DefinitionError(
            f"This is not valid JSON: {error.msg} (column {error.colno}).\n"
            "JSON takes straight double quotes, and no comments or trailing commas.",
            SourceLocation(file, error.lineno),
        ) from None
    except RecursionError:
        raise DefinitionError(
            f"Values are nested more than {MAX_DEPTH} deep.\nFlatten them.", SourceLocation(file)
        ) from None
    line = 1
    for token in (match[0] for match in _JSON_TOKEN.finditer(text)):
        if token == "\n":
            line += 1
        elif token in "{[":
            yield _DocumentEvent(token, line)
        elif token in "}]":
            yield _DocumentEvent("end", line)
        elif token.startswith('"'):
            yield _DocumentEvent("scalar", line, _encodable(json.loads(token)))
        else:
            yield _DocumentEvent("scalar", line, None if token == "null" else token)


def _yaml_tokens(text: str, file: str) -> Iterator[_DocumentEvent]:
    from ruamel.yaml import YAML, YAMLError, events

    if indent := re.search(r"^ *\u00a0", text, re.MULTILINE):
        raise DefinitionError(
            "This line is indented with no-break spaces, as pasted from a web page.\n"
            "Replace them with spaces.",
            SourceLocation(file, text.count("\n", 0, indent.start()) + 1),
        )
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            line = event.start_mark.line + 1
            if getattr(event, "tag", None) and not _PLAIN_TAG.fullmatch(str(event.tag)):
                raise DefinitionError(
                    f'The YAML tag "{event.tag}" means nothing here.\nPut the value in quotes.',
                    SourceLocation(file, line),
                )
            if isinstance(event, events.AliasEvent):
                yield _DocumentEvent("alias", line, event.anchor)
            elif isinstance(event, events.ScalarEvent):
                null = not event.style and event.value in _NULLS
                value = None if null else _encodable(event.value)
                yield _DocumentEvent("scalar", line, value, event.anchor, bool(event.style))
            elif isinstance(event, events.CollectionStartEvent):
                kind = "{" if isinstance(event, events.MappingStartEvent) else "["
                yield _DocumentEvent(kind, line, anchor=event.anchor)
            elif isinstance(event, events.CollectionEndEvent):
                yield _DocumentEvent("end", line)
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        raise _yaml_error(error, text, file) from None


def _yaml_error(error: Any, text: str, file: str) -> DefinitionError:
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    problem = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be read")
    fix = "Check the indentation, and quote values that hold `: ` or start with one of *&{[%@."
    if "'\\t'" in problem:
        fix = "Indent with spaces, not tabs."
    return DefinitionError(f"This is not valid YAML: {problem}.\n{fix}", SourceLocation(file, line))


def _encodable(text: str) -> str:
    """Escapes can spell half a surrogate pair, which could be neither printed nor stored."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
