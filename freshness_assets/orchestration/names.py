"""The project's names as Dagster spells them. Most of its names allow only A-Z, 0-9 and _."""

import hashlib
import re
from collections.abc import Iterable
from keyword import iskeyword

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.jobs import runnable_jobs
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead
from freshness_assets.ingest.globs import split_glob

_RESERVED = (
    *("context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict"),
    *("int", "str", "float", "bool", "input", "output", "type"),
)


def table_key(name: TableName) -> dg.AssetKey:
    if name.path is not None:
        return _path_key("delta", name.path)
    return dg.AssetKey([_key_part(part) for part in name.parts])


def folder_key(read: FileRead) -> dg.AssetKey:
    if isinstance(read, KafkaRead):
        return dg.AssetKey(["kafka", _key_part(read.path.removeprefix("kafka://") or "_")])
    return _path_key("files", split_glob(read.path)[0])


def problems_key(project_name: str, file: str) -> dg.AssetKey:
    """Projects that share a code location have different names, and may have the same files."""
    return _path_key(
        "problems" if project_name == "freshness" else f"{project_name}_problems", file
    )


def job_names(graph: Graph) -> dict[str, str]:
    """By key, for jobs, pipelines and the jobs that did not load."""
    keys = list(dict.fromkeys((*runnable_jobs(graph.jobs, graph.pipelines), *graph.broken_jobs)))
    return dict(zip(keys, map(unreserved, distinct_identifiers(keys)), strict=True))


def trigger_sensor_name(job_name: str, index: int) -> str:
    return f"{job_name}_trigger{index + 1 if index else ''}"


def unreserved(name: str) -> str:
    return f"{name}_" if name in _RESERVED or iskeyword(name) else name


def identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text) or "_"


def step_name(key: dg.AssetKey) -> str:
    """Readable, and different for different keys."""
    name = "__".join(key.path)
    if name == identifier(name) and name.split("__") == list(key.path) and len(key.path) > 1:
        return name
    return f"{identifier(name)}_{_digest(key.to_string())}"


def distinct_identifiers(texts: Iterable[str]) -> list[str]:
    names: list[str] = []
    for text in texts:
        name = identifier(text)
        while name in names:
            name += "_"
        names.append(name)
    return names


def _path_key(kind: str, path: str) -> dg.AssetKey:
    # Neither a password in a URL nor its signed query belongs in a name.
    public = re.sub(r"(?<=://)[^/]*:[^/]*@|\?[^/]*=.*", "", path)
    parts = [part.rstrip(":") for part in public.split("/") if part not in ("", ".")]
    return dg.AssetKey([kind, *map(_key_part, parts)])


def _key_part(part: str) -> str:
    """Dagster makes names of inputs and outputs from keys, and cannot for other characters."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", part)
    return part if plain == part else f"{plain}_{_digest(part)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
