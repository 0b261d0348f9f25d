"""Parses XML into records of dicts, lists and text. It fetches nothing, and bounds its memory."""

import pyexpat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NoReturn

RECORD_LIMIT = 16_000_000
DEPTH_LIMIT = 32

XmlValue = str | None | dict[str, "XmlValue"] | list["XmlValue"]
"""An element's text; or its attributes, children and text by name; or elements of one name."""

XmlRecord = dict[str, XmlValue]


class XmlError(ValueError):
    """Why a document cannot be read, and on which line."""


@dataclass(frozen=True)
class XmlStyle:
    """How elements become fields. Without a `row_tag`, the root element is the one record."""

    row_tag: str | None = None
    attribute_prefix: str = "_"
    value_tag: str = "_VALUE"
    exclude_attributes: bool = False
    ignore_namespace: bool = False
    trim: bool = True
    null_value: str | None = None


class XmlParser:
    """Takes text piece by piece, and holds one record at a time. Prefixes are part of a name."""

    def __init__(self, style: XmlStyle) -> None:
        self._style = style
        self.outside: dict[str, int] = {}
        """How often each element occurred that is in no record."""
        self._open: list[tuple[str, XmlRecord, list[str]]] = []
        self._done: list[XmlRecord] = []
        self._size = 0
        # Expat itself stops entities that amplify their input, and opens no file or URL.
        self._expat = parser = pyexpat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.ExternalEntityRefHandler = self._external_entity
        parser.SkippedEntityHandler = self._external_entity

    def records(self, pieces: Iterable[str]) -> Iterator[XmlRecord]:
        try:
            for piece in pieces:
                self._expat.Parse(piece, False)
                yield from self._done
                self._done.clear()
            self._expat.Parse("", True)
        except pyexpat.ExpatError as error:
            cause = pyexpat.ErrorString(error.code)
            raise XmlError(f"line {error.lineno:,} is not well-formed XML ({cause}).") from None
        except UnicodeError:
            self._refuse("holds a byte that is not text")
        yield from self._done

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        style, name = self._style, self._local(name)
        if not self._open:
            if style.row_tag is not None and name != self._local(style.row_tag):
                self.outside[name] = self.outside.get(name, 0) + 1
                return
            self._size = 0
        else:
            self._keep_text()
        if len(self._open) >= DEPTH_LIMIT:
            self._refuse(f"is nested deeper than the limit of {DEPTH_LIMIT} levels")
        self._grow(len(name) + sum(map(len, attributes.values())))
        members: XmlRecord = {}
        for key, value in () if style.exclude_attributes else attributes.items():
            if key.partition(":")[0] != "xmlns":
                _add(members, style.attribute_prefix + self._local(key), self._value(value))
        self._open.append((name, members, []))

    def _text(self, text: str) -> None:
        if self._open:
            self._grow(len(text))
            self._open[-1][2].append(text)

    def _end(self, _: str) -> None:
        if not self._open:
            return
        name, members, texts = self._open[-1]
        is_leaf = not members and len(self._open) > 1
        if not is_leaf:
            self._keep_text()
        self._open.pop()
        if self._open:
            _add(self._open[-1][1], name, self._value("".join(texts)) if is_leaf else members)
        else:
            self._done.append(members)

    def _keep_text(self) -> None:
        """Text beside attributes or children goes under the value tag."""
        _, members, texts = self._open[-1]
        if (text := "".join(texts)).strip():
            _add(members, self._style.value_tag, self._value(text))
        texts.clear()

    def _value(self, text: str) -> str | None:
        text = text.strip(" \t\r\n") if self._style.trim else text
        return None if text == self._style.null_value else text

    def _local(self, name: str) -> str:
        return name.rpartition(":")[2] if self._style.ignore_namespace else name

    def _grow(self, characters: int) -> None:
        self._size += characters
        if self._size > RECORD_LIMIT:
            self._refuse(f"is in a record larger than the limit of {RECORD_LIMIT // 10**6} MB")

    def _external_entity(self, *_: object) -> NoReturn:
        self._refuse("refers to an external entity, and those are never fetched")

    def _refuse(self, cause: str) -> NoReturn:
        raise XmlError(f"line {self._expat.CurrentLineNumber:,} {cause}.")


def parse_record(text: str, style: XmlStyle) -> XmlRecord:
    """The first record of a document."""
    records = list(XmlParser(style).records([text.lstrip()]))
    return records[0] if records else {}


def _add(members: XmlRecord, name: str, value: XmlValue) -> None:
    if name not in members:
        members[name] = value
    elif isinstance(earlier := members[name], list):
        earlier.append(value)
    else:
        members[name] = [earlier, value]
