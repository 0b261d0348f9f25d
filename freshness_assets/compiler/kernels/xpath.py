"""XPath 1.0 by lxml. As in Spark, a name matches whatever its namespace or prefix."""

import json
import re

import pyarrow as pa
from lxml import etree

_TOKEN = re.compile(
    r""""[^"]*"|'[^']*'|::|//|\.\.|[!<>]=|\d*\.?\d+|[^\W\d][\w.-]*(?::[\w.-]+)?|\S"""
)
_OPERAND_FOLLOWS = {"(", ",", "|", "+", "-", "=", "!=", "<", "<=", ">", ">="}
_OPERATOR_NAMES = {"and", "or", "div", "mod", "*"}
_NODE_TESTS = {"text", "node", "comment", "processing-instruction"}


def xpath(texts: pa.ChunkedArray, paths: pa.ChunkedArray) -> pa.Array:
    """Each result as JSON. An object in its place holds the error."""
    # Internal entities are expanded up to libxml2's limit, and external ones are errors.
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, encoding="utf-8")
    path = compiled(paths[0].as_py() if len(paths) else ".")
    return pa.array([_evaluated(text, path, parser) for text in texts.to_pylist()], pa.string())


def compiled(path: str) -> etree.XPath:
    """Raises ValueError. Relative paths get a slash, as lxml starts below where Java does."""
    tokens, rewritten, depth, expects_operand, starts = _TOKEN.findall(path), [], 0, True, True
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        is_name = token[0].isalpha() or token[0] in "_*"
        is_operator = token in _OPERATOR_NAMES and not expects_operand
        is_call = is_name and following == "(" and token not in _NODE_TESTS
        is_step = (is_name and not is_operator and not is_call) or token in ("@", ".", "..")
        local = token.rpartition(":")[2] if is_name else token
        rewritten.append("/" + local if is_step and starts and not depth else local)
        depth += (token == "[") - (token == "]")
        starts = is_operator or token in _OPERAND_FOLLOWS
        expects_operand = starts or token in ("[", "/", "//", "@", "::")
    try:
        return etree.XPath(" ".join(rewritten), regexp=False)
    except etree.XPathError as error:
        raise ValueError(error) from None


def _evaluated(text: str, path: etree.XPath, parser: etree.XMLParser) -> str:
    try:
        root = etree.fromstring(text.encode(), parser)
        if "xmlns" in text:
            _drop_namespaces(root)
        found = path(root)
    except etree.LxmlError as error:
        return json.dumps({"error": str(error)})
    if isinstance(found, list):
        # As in Java's DOM, text and attributes have a value, and an element has none.
        return json.dumps([node if isinstance(node, str) else None for node in found])
    return json.dumps(repr(found) if isinstance(found, float) else found)


def _drop_namespaces(root: etree._Element) -> None:
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname
        for name in [name for name in element.attrib if name.startswith("{")]:
            element.set(etree.QName(name).localname, element.attrib.pop(name))
