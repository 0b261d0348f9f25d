"""Chooses a project's target, and gives the settings and the files that are that target's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from freshness_assets.definitions.settings import STATE_FOLDER, Settings
from freshness_assets.loading.bundle.assembly import Configuration, assemble
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.loading.bundle.references import References
from freshness_assets.loading.settings import read_settings, read_settings_file, with_values
from freshness_assets.problems import DefinitionError, did_you_mean

CREATED_FOLDER = "datasets"
"""Where CREATE statements save their definitions."""

_TARGET_FILE = re.compile(rf"({CREATED_FOLDER}/target=[^/]+)/")


@dataclass(frozen=True)
class ChosenTarget:
    name: str | None
    """None leaves the choice to the bundle."""
    settings: Settings
    defer: ConfigNode


def choose_target(root: Path, asked: str | None) -> ChosenTarget:
    document, settings = read_settings_file(root), read_settings(root)
    targets = document["targets"].mapping()
    if not targets and not _has_references(document):
        return ChosenTarget(asked, with_values(settings, document), document["defer"])
    deferred_to = [node["defer"].text() for node in targets.values() if node["defer"]]
    settings = replace(settings, declared_targets=tuple(dict.fromkeys([*targets, *deferred_to])))
    reading = BundleReader(settings)
    configuration = assemble(reading, asked)
    if not asked and not configuration.targets:
        _require_sound(reading)
        configuration = replace(configuration, target=_default(targets) or configuration.target)
    _require_known(asked, targets, configuration, settings)
    name = configuration.target
    own = document["targets"][name or ""]
    merged = _overridden(document, own)
    if name and (own["warehouse"] or _has_references(document["warehouse"])):
        settings = replace(settings, state=f"{STATE_FOLDER}/targets/{_folder_name(name)}")
    try:
        settings = with_values(
            settings, References(reading, configuration, strict=True).fill(merged)
        )
    except DefinitionError:
        _require_sound(reading)
        raise
    return ChosenTarget(name, settings, own["defer"])


def owner_name(target: str | None, declared: tuple[str, ...]) -> str | None:
    """The target that a bundle gets by declaring none owns no table."""
    return target if target in declared or target not in ("default", "dev") else None


def created_folder(target: str | None) -> str:
    """Where the definitions that a job's tasks create under `target` are saved."""
    if target in (None, "default"):
        return CREATED_FOLDER
    return f"{CREATED_FOLDER}/target={_folder_name(target or '')}"


def is_read_under(target: str | None, file: str) -> bool:
    found = _TARGET_FILE.match(file)
    return found is None or found[1] == created_folder(target)


def _folder_name(target: str) -> str:
    return quote(target, safe="").replace(".", "%2E")


def _require_sound(reading: BundleReader) -> None:
    for fault in (problem for problem in reading.problems if problem.severity == "error"):
        advice = "freshness.yml depends on the bundle, so nothing runs until this is mended."
        raise DefinitionError(f"{fault.message}\n{advice}", fault.origin)


def _default(targets: Mapping[str, ConfigNode]) -> str | None:
    marked = [name for name, node in targets.items() if node["default"].boolean()]
    if len(marked) > 1:
        raise targets[marked[1]].error(f'"{marked[0]}" is the default too.\nMark only one.')
    return marked[0] if marked else "dev" if "dev" in targets else None


def _require_known(
    asked: str | None, targets: Mapping[str, ConfigNode], bundle: Configuration, settings: Settings
) -> None:
    """Without a bundle's targets, one that is only deferred to has the top-level settings."""
    declared = bundle.targets or tuple(targets)
    for name, node in targets.items():
        for named, at in ((name, node), (node["defer"].text(name), node["defer"])):
            hint = did_you_mean(named, set(declared) - {name} if at is not node else declared)
            if named not in declared and (bundle.targets or hint):
                advice = hint or f"\nIt has: {', '.join(declared)}."
                raise at.error(f'The project has no target "{named}".{advice}')
        if bundle.targets and node["default"]:
            raise node["default"].error("The bundle chooses the default target.\nMark it there.")
        chain = [name]
        while chain[-1] in targets and (defer := targets[chain[-1]]["defer"]):
            if defer.text() in chain:
                cycle = " → ".join([*chain, defer.text()])
                raise defer.error(f"These targets defer in a cycle: {cycle}.\nRemove one `defer`.")
            chain.append(defer.text())
    known = bundle.targets or settings.declared_targets
    if asked and known and asked not in known:
        hint = did_you_mean(asked, known) or f"\nIt has: {', '.join(known)}."
        raise DefinitionError(f'The project has no target "{asked}".{hint}')


def _overridden(document: ConfigNode, own: ConfigNode) -> ConfigNode:
    """A target adds to a mapping, and replaces any other value."""
    merged = {key: node for key, node in document.mapping().items() if key != "targets"}
    for key, node in own.mapping().items():
        adds = isinstance(node.value, Mapping)
        merged[key] = node.holding({**document[key].mapping(), **node.mapping()}) if adds else node
    return document.holding(merged)


def _has_references(node: ConfigNode) -> bool:
    if isinstance(node.value, Mapping):
        return any("${" in key or _has_references(child) for key, child in node.value.items())
    if isinstance(node.value, str):
        return "${" in node.value
    return any(map(_has_references, node.value or ()))
