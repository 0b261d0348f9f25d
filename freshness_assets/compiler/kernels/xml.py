"""XML to JSON and back. Options and types come as JSON, the same for every row."""

import json
import re
from collections.abc import Iterator
from html import escape
from typing import Any

import pyarrow as pa

from freshness_assets.compiler.xml.parsing import XmlError, XmlStyle, XmlValue, parse_record

_NUMBER = re.compile(r"([-+]?)0*(\d+(\.\d+)?([eE][-+]?\d+)?)", re.ASCII)


def xml_to_json(texts: pa.ChunkedArray, plans: pa.ChunkedArray) -> pa.Array:
    """A plan is an `XmlStyle`, the form to give, and whether an array keeps items that misfit.

    A malformed text gives an object with only `_corrupt_record`.
    """
    options, form, strict = json.loads(plans[0].as_py()) if len(plans) else ({}, None, False)
    style = XmlStyle(**options)

    def converted(text: str) -> str:
        try:
            return _as_json(parse_record(text, style), form, style.value_tag, strict)
        except XmlError:
            return json.dumps({"_corrupt_record": text})

    return pa.array(map(converted, texts.to_pylist()), pa.string())


def _as_json(value: XmlValue, form: Any, value_tag: str, strict: bool) -> str:
    """A form is a kind of value, or a pair of array, map or struct and what that holds."""
    if value is None or (value == "" and isinstance(form, str) and form != "string"):
        return "null"
    if form == "variant":
        container = {list: "array", dict: "map"}.get(type(value))
        form = [container, form] if container else "any"
    kind, held = (form, None) if isinstance(form, str) else form
    if kind == "array":
        items = [
            _as_json(v, held, value_tag, strict)
            for v in (value if type(value) is list else [value])
        ]
        if held in ("number", "boolean") and not strict:
            items = [item for item in items if not item.startswith('"')]
        return f"[{','.join(items)}]"
    if isinstance(value, list):
        return _as_json(value[-1], form, value_tag, strict)
    if kind in ("struct", "map"):
        members = value if isinstance(value, dict) else {value_tag: value} if value else {}
        forms: Any = held if kind == "struct" else dict.fromkeys(members, held)
        values = {k: _as_json(members.get(k), f, value_tag, strict) for k, f in forms.items()}
        return "{" + ",".join(f"{json.dumps(key)}:{text}" for key, text in values.items()) + "}"
    if isinstance(value, dict):
        if kind == "string" and value_tag not in value:
            inner = _content(value, XmlStyle(value_tag=value_tag), "", 0)[1]
            return json.dumps(inner)
        return _as_json(value.get(value_tag), form, value_tag, strict)
    if kind in ("boolean", "any") and value.lower() in ("true", "false"):
        return value.lower()
    if kind == "boolean" and value in ("0", "1"):
        return json.dumps(value == "1")
    if kind in ("number", "any") and (number := _NUMBER.fullmatch(value)):
        plain = number[1].strip("+") + number[2]
        return plain if kind == "number" or plain == value else json.dumps(value)
    return json.dumps(value)


def json_to_xml(texts: pa.ChunkedArray, plans: pa.ChunkedArray) -> pa.Array:
    """A plan is an `XmlStyle` and the indent."""
    options, indent = json.loads(plans[0].as_py()) if len(plans) else ({}, "")
    style = XmlStyle(**options)
    values = (json.loads(text, parse_int=str, parse_float=str) for text in texts.to_pylist())
    documents = ("".join(_elements(style.row_tag or "", v, style, indent, 0)) for v in values)
    return pa.array([document.lstrip() for document in documents], pa.string())


def _elements(name: str, value: Any, style: XmlStyle, indent: str, depth: int) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        item = style.null_value if item is None else {"item": item} if type(item) is list else item
        if item is not None:
            attributes, inner = _content(item, style, indent, depth)
            element = f"<{name}{attributes}>{inner}</{name}>" if inner else f"<{name}{attributes}/>"
            yield _margin(indent, depth) + element


def _content(value: Any, style: XmlStyle, indent: str, depth: int) -> tuple[str, str]:
    """An element's attributes, and what is between its tags."""
    if not isinstance(value, dict):
        return "", _text(value)
    attributes, inner, prefix, has_children = [], [], style.attribute_prefix, False
    for key, member in value.items():
        if key == style.value_tag:
            inner.append("" if member is None else _text(member))
        elif prefix and key.startswith(prefix):
            if (member := style.null_value if member is None else member) is not None:
                quoted = _text(member).replace('"', "&quot;")
                attributes.append(f' {key.removeprefix(prefix)}="{quoted}"')
        elif children := list(_elements(key, member, style, indent, depth + 1)):
            inner += children
            has_children = True
    return "".join(attributes), "".join(inner) + _margin(indent, depth) * has_children


def _text(value: object) -> str:
    return escape(value if isinstance(value, str) else json.dumps(value), quote=False)


def _margin(indent: str, depth: int) -> str:
    return "\n" + indent * depth if indent else ""
