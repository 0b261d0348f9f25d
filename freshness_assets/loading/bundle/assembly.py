"""Merging a bundle's files, and then one target's overrides, into one configuration."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from freshness_assets.loading.bundle import keys
from freshness_assets.loading.bundle.discovery import project_files
from freshness_assets.loading.bundle.documents import file_head, read_document
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.loading.bundle.unit_test_files import holds_only_unit_tests
from freshness_assets.problems import DefinitionError, Problem, SourceLocation, did_you_mean

_ROOT_FILES = ("databricks.yml", "databricks.yaml", "bundle.yml", "bundle.yaml")
_MERGED_BY = {"tasks": "task_key", "parameters": "name"}
_YAML_RESOURCES = re.compile(r"""(?:^|[\r\n{])[ \t]{0,80}["']?resources["']?[ \t]*:""")
_YAML_JOBS = re.compile(r"^(\w{1,40}):\s+(#.*\s+){0,9}(jobs|pipelines):", re.MULTILINE)
_JSON_DEFINITIONS = re.compile(
    r'"task_key"\s*:\s*"|"jobs"\s*:\s*\{\s*"\w+"\s*:\s*\{|"tasks"\s*:\s*\[\s*\]'
)


@dataclass(frozen=True)
class Configuration:
    tree: ConfigNode
    target: str | None
    has_root_file: bool
    targets: tuple[str, ...] = ()


def assemble(reading: BundleReader, target: str | None) -> Configuration:
    """Only an unknown target raises."""
    root = next((name for name in _ROOT_FILES if (reading.settings.root / name).is_file()), None)
    tree = ConfigNode({}, SourceLocation(root or _ROOT_FILES[0]))
    for document in _included(reading, root) if root else _with_resources(reading):
        with reading.isolated():
            tree = merge(tree, _without_repeats(reading, tree, document))
    targets = {**tree["environments"].mapping(), **tree["targets"].mapping()}
    if not targets:
        known = tree.mapping() or reading.problems or reading.settings.declared_targets
        if target and not known:
            raise DefinitionError(
                f'The project has no target "{target}".\nDeclare `targets` in freshness.yml.'
            )
        target = target or ("default" if root else "dev" if tree.mapping() else None)
        return Configuration(tree, target, bool(root))
    target = target or _default_target(reading, targets)
    if target not in targets:
        hint = did_you_mean(target, targets) or f"\nIt has: {', '.join(targets)}."
        raise DefinitionError(f'The bundle has no target "{target}".{hint}')
    overridden = tree.holding({})
    with reading.isolated():
        overridden = _apply_target(reading, tree, targets[target])
    return Configuration(overridden, target, bool(root), tuple(targets))


def api_jobs(reading: BundleReader) -> list[ConfigNode]:
    """The JSON files that hold a job as the Jobs API takes it, or as it returns it."""
    jobs = []
    for file in project_files(reading.settings, (".json",)):
        if '"tasks"' in file_head(reading.settings.root, file):
            document = _read_if_definition(reading, file)
            for body in (document, *(document[key] for key in ("settings", "new_settings"))):
                if isinstance(body.value, Mapping) and "tasks" in body.value:
                    jobs.append(body)
    return jobs


def merge(base: ConfigNode, override: ConfigNode) -> ConfigNode:
    """Mappings merge, lists add up, and tasks or parameters of the same name merge."""
    if isinstance(base.value, Mapping) and isinstance(override.value, Mapping):
        merged = dict(base.value)
        for key, child in override.value.items():
            merged[key] = merge(merged[key], child) if key in merged else child
        return base.holding(merged)
    if isinstance(base.value, list) and isinstance(override.value, list):
        items = list(base.value)
        places = {_identity(item): index for index, item in enumerate(items)}
        for item in override.value:
            if (name := _identity(item)) and name in places:
                items[places[name]] = merge(items[places[name]], item)
            else:
                items.append(item)
        return base.holding(items)
    return override if override else base


def _identity(item: ConfigNode) -> str | None:
    key = _MERGED_BY.get(item.name)
    name = item[key].value if key and isinstance(item.value, Mapping) else None
    return name if isinstance(name, str) else None


def _included(reading: BundleReader, root_file: str) -> list[ConfigNode]:
    documents: dict[str, ConfigNode] = {}
    listed = {root_file}
    with reading.isolated():
        documents[root_file] = root = read_document(reading.settings.root, root_file)
        for pattern in root["include"].sequence():
            text = pattern.text().replace("\0", "")
            matches = sorted(glob.glob(text, root_dir=reading.settings.root, recursive=True))
            if not matches and not glob.has_magic(text):
                missing = pattern.error(f'The included file "{text}" does not exist.\nRemove it.')
                reading.problems.append(missing.problem)
            for file in map(reading.relative, (reading.settings.root / m for m in matches)):
                if holds_only_unit_tests(reading.settings.root, file):
                    listed.add(file)
                elif file not in listed and file.lower().endswith((".yml", ".yaml", ".json")):
                    listed.add(file)
                    with reading.isolated():
                        documents[file] = read_document(reading.settings.root, file)
        _warn_of_the_left_out(reading, listed)
    return [doc for doc in documents.values() if not _is_api_job(doc)]


def _warn_of_the_left_out(reading: BundleReader, included: set[str]) -> None:
    files = project_files(reading.settings, (".yml", ".yaml"))
    roots = [file for file in files if os.path.basename(file) in _ROOT_FILES and "/" in file]
    other_bundles = tuple(os.path.dirname(file) + "/" for file in roots)
    for file in files:
        ours = file not in included and not file.startswith(other_bundles)
        if ours and _key_above_jobs(file_head(reading.settings.root, file)):
            reading.warn(
                "This file's resources are not loaded.\nAdd it to `include` in databricks.yml.",
                SourceLocation(file),
            )


def _key_above_jobs(text: str) -> re.Match[str] | None:
    """`resources`, or a misspelling of it."""
    return next((m for m in _YAML_JOBS.finditer(text) if did_you_mean(m[1], ["resources"])), None)


def _is_api_job(document: ConfigNode) -> bool:
    is_json = document.origin.file.lower().endswith(".json")
    return is_json and isinstance(document.value, Mapping) and "tasks" in document.value


def _with_resources(reading: BundleReader) -> list[ConfigNode]:
    documents = []
    for file in project_files(reading.settings, (".yml", ".yaml", ".json")):
        if holds_only_unit_tests(reading.settings.root, file):
            continue
        head = file_head(reading.settings.root, file)
        if (
            '"resources"' in head
            if file.lower().endswith(".json")
            else _YAML_RESOURCES.search(head)
        ):
            document = _read_if_definition(reading, file)
            # Other tools, such as Kustomize, keep a list under the same key.
            if isinstance(document["resources"].value, Mapping) and not _is_api_job(document):
                documents.append(document)
        elif key := _key_above_jobs(head):
            origin = SourceLocation(file, head.count("\n", 0, key.start()) + 1)
            message = f'"{key[1]}" is not a key of a bundle.\nDid you mean "resources"?'
            reading.problems.append(Problem(message, origin))
    return documents


def _read_if_definition(reading: BundleReader, file: str) -> ConfigNode:
    """JSON that cannot be read is taken for data, unless it looks like a job."""
    try:
        document = read_document(reading.settings.root, file)
        if isinstance(document.value, Mapping):
            return document
    except DefinitionError as error:
        if not file.lower().endswith(".json") or _JSON_DEFINITIONS.search(
            file_head(reading.settings.root, file)
        ):
            reading.problems.append(error.problem)
    return ConfigNode(None, SourceLocation(file))


def _without_repeats(reading: BundleReader, tree: ConfigNode, document: ConfigNode) -> ConfigNode:
    """Also checks the document's shape, so that the merged tree needs no checking."""
    # Top-level keys that only hold anchors for the rest of the file are a common habit.
    spare = [key for key, child in document.mapping().items() if child.has_anchor]
    reading.keys(document, (*keys.BUNDLE, *spare), keys.BUNDLE_CLOUD)
    for section in ("bundle", "variables", "targets", "environments", "presets", "workspace"):
        document[section].mapping()
    resources = dict(document["resources"].mapping())
    for kind, group in resources.items():
        earlier = tree["resources"][kind].mapping()
        for key in sorted(group.mapping().keys() & earlier.keys()):
            repeat = f'"{key}" is already defined at {earlier[key].origin}.\nRename one of them.'
            reading.problems.append(group[key].error(repeat).problem)
        resources[kind] = group.holding(
            {key: node for key, node in group.mapping().items() if key not in earlier}
        )
    return document.holding(
        {**document.mapping(), "resources": document["resources"].holding(resources)}
    )


def _default_target(reading: BundleReader, targets: Mapping[str, ConfigNode]) -> str:
    if named := os.environ.get("DATABRICKS_BUNDLE_TARGET"):
        return named
    marked = []
    for name, target in targets.items():
        with reading.isolated():
            marked += [name] if target["default"].boolean() else []
    chosen = marked[0] if marked else "dev" if "dev" in targets else next(iter(targets))
    if len(marked) != 1 and len(targets) > 1:
        reading.warn(
            f'{len(marked) or "No"} targets have `default: true`, so "{chosen}" is used.\n'
            "Mark exactly one, or pass --target.",
            targets[chosen].origin,
        )
    return chosen


def _apply_target(reading: BundleReader, tree: ConfigNode, target: ConfigNode) -> ConfigNode:
    reading.keys(target, keys.TARGET, keys.TARGET_CLOUD)
    for group in target["resources"].mapping().values():
        group.mapping()
    sections = ("bundle", "workspace", "presets", "resources")
    overrides = {key: target[key] for key in sections if target[key].mapping()}
    settings = target.holding({"mode": target["mode"], "git": target["git"]})
    merged = merge(merge(tree, tree.holding(overrides)), tree.holding({"bundle": settings}))
    variables = dict(tree["variables"].mapping())
    for name, value in target["variables"].mapping().items():
        if name not in variables:
            reading.warn(
                f'The variable "{name}" is set here but not declared, which Databricks refuses.'
                + (did_you_mean(name, variables) or "\nAdd it to the top-level `variables`."),
                value.origin,
            )
        described = isinstance(value.value, Mapping) and {"default", "lookup"} & value.value.keys()
        variables[name] = value if described else value.holding({"default": value})
    return merged.holding({**merged.mapping(), "variables": tree["variables"].holding(variables)})
