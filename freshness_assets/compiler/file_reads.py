"""Recognises the ways in which a query reads files."""

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.literals import folded_text
from freshness_assets.definitions.queries import FileRead
from freshness_assets.problems import DefinitionError

_FORMATS = ("csv", "json", "parquet", "avro", "orc", "xml", "text", "binaryfile")


def file_read(source: tree.TableReference | tree.TableCall) -> FileRead | None:
    """What `read_files(…)`, `cloud_files(…)` or csv.`path` reads; None for anything else."""
    if isinstance(source, tree.TableReference):
        return _by_format(source)
    call = source.call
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
