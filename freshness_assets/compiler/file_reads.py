"""Recognises the ways in which a query reads files or Kafka."""

import re

from freshness_assets.compiler import tree
from freshness_assets.compiler.frame_tree import rewritten
from freshness_assets.compiler.parsing.literals import folded_text
from freshness_assets.definitions.queries import FileRead, KafkaRead
from freshness_assets.definitions.types import STRING
from freshness_assets.problems import DefinitionError

_FORMATS = ("csv", "json", "parquet", "avro", "orc", "xml", "text", "binaryfile")


def file_read(source: tree.TableReference | tree.TableCall) -> FileRead | None:
    """What `read_files(…)`, `cloud_files(…)`, `read_kafka(…)` or csv.`path` reads, or None."""
    if isinstance(source, tree.TableReference):
        return _by_format(source)
    call = source.call
    if call.name == "read_kafka":
        return _kafka_read(call)
    if call.name not in ("read_files", "cloud_files"):
        return None
    options: dict[str, str] = {}
    for name, value in _written_options(call):
        key = name.lower().removeprefix("cloudfiles.")
        if key in options:
            raise DefinitionError(f"{call.name}() is given {name} twice.", value.at)
        options[key] = _constant(value, call)
    if "path" not in options:
        raise DefinitionError(f"{call.name}() needs a path as its first argument.", call.at)
    if call.name == "cloud_files" and "inferschema" not in options:
        options.setdefault("infercolumntypes", "false")
    path = options.pop("path")
    return FileRead(path, tuple(sorted(options.items())), call.at)


def is_stream(source: tree.TableReference | tree.TableCall) -> bool:
    return source.streaming or (
        isinstance(source, tree.TableCall) and source.call.name == "cloud_files"
    )


def is_path(text: str) -> bool:
    """Whether the second part of a name is a location, which no table's name can be."""
    return any(character in text for character in "/\\.*")


def _by_format(table: tree.TableReference) -> FileRead | None:
    """Spark's plain readers rescue nothing, and take a CSV file as strings without a header."""
    if len(table.parts) != 2 or not is_path(table.parts[1]):
        return None
    options = {"format": table.parts[0].lower(), "schemaevolutionmode": "none"}
    if options["format"] not in _FORMATS:
        return None
    if options["format"] == "csv":
        options |= {"header": "false", "infercolumntypes": "false"}
    return FileRead(table.parts[1], tuple(sorted(options.items())), table.at)


def _kafka_read(call: tree.Call) -> KafkaRead:
    if call.arguments:
        raise DefinitionError(
            "read_kafka() takes only named options.\nWrite them as in subscribe => 'orders'.",
            call.at,
        )
    options: dict[str, str] = {}
    for name, value in call.named:
        key = "kafka.bootstrap.servers" if name.lower() == "bootstrapservers" else name.lower()
        if key in options:
            raise DefinitionError(f"read_kafka() is given {name} twice.", value.at)
        options[key] = _constant(rewritten(value, _secret_reference), call)
    topics = options.get("subscribe") or options.get("subscribepattern")
    topics = topics or ",".join(re.findall(r'"([^"]+)"', options.get("assign", "")))
    return KafkaRead(f"kafka://{topics.replace(' ', '')}", tuple(sorted(options.items())), call.at)


def _secret_reference(node: tree.Syntax) -> tree.Syntax | None:
    """The value of `secret(scope, key)` is looked up only by the client that connects."""
    match node:
        case tree.Call(
            parts=("secret",),
            arguments=(tree.Literal(value=str(scope)), tree.Literal(value=str(key))),
        ):
            return tree.Literal(node.at, f"{{{{secrets/{scope}/{key}}}}}", STRING)
    return None


def _written_options(call: tree.Call) -> list[tuple[str, tree.Expression]]:
    positions = ("path", "format") if call.name == "cloud_files" else ("path",)
    options = [*zip(positions, call.arguments, strict=False), *call.named]
    match call.arguments[len(positions) :]:
        case ():
            return options
        case (tree.Call(parts=("map",), arguments=pairs),) if len(pairs) % 2 == 0:
            names = [_constant(name, call) for name in pairs[::2]]
            return [*options, *zip(names, pairs[1::2], strict=True)]
    raise DefinitionError(
        f"{call.name}() cannot tell what its other arguments mean.\n"
        "Name each option, as in format => 'csv'.",
        call.at,
    )


def _constant(value: tree.Expression, call: tree.Call) -> str:
    text = folded_text(value)
    if text is None:
        raise DefinitionError(
            f"The arguments of {call.name}() must be constants.\nPut text in quotes.", value.at
        )
    return text
