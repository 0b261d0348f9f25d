"""Filling in a bundle's `${…}` references."""

import getpass
import os
import re
from collections.abc import Mapping
from dataclasses import replace

from freshness_assets.definitions.jobs import job_id
from freshness_assets.loading.bundle.assembly import Configuration
from freshness_assets.loading.bundle.documents import MAX_BYTES, read_document
from freshness_assets.loading.bundle.expressions import (
    MAX_DEPTH,
    ConditionalExpression,
    Expression,
    Reference,
    parse_template,
)
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.problems import DefinitionError, did_you_mean

_NAMESPACES = ("var", "variables", "bundle", "workspace", "resources", "presets", "artifacts")


class DeclaredElsewhere(DefinitionError):
    """A variable may be declared in a databricks.yml that was not copied along with the file."""


class References:
    """If `strict`, what only a workspace or Git could tell is refused, and not left empty."""

    def __init__(
        self, reading: BundleReader, configuration: Configuration, strict: bool = False
    ) -> None:
        self._strict = strict
        self._reading = reading
        self._tree = configuration.tree
        self._has_root_file = configuration.has_root_file
        self._built_in = _built_in(reading, configuration.target or "")
        self._target = configuration.target
        self._known: dict[Reference, ConfigNode | DefinitionError] = {}
        self._open: list[Reference] = []
        self._overrides: Mapping[str, ConfigNode] = {}
        overrides = f".databricks/bundle/{configuration.target}/variable-overrides.json"
        if os.path.isfile(reading.settings.root / overrides):
            with reading.isolated():
                self._overrides = read_document(reading.settings.root, overrides).mapping()

    def fill(self, node: ConfigNode) -> ConfigNode:
        """A value that cannot be filled in keeps its text, and raises when it is read."""
        if isinstance(node.value, Mapping):
            children = node.value.items()
            return node.holding(
                {self._key(key, child): self.fill(child) for key, child in children}
            )
        if isinstance(node.value, list):
            return node.holding([self.fill(child) for child in node.value])
        if not isinstance(node.value, str) or "${" not in node.value:
            return node
        try:
            return self._fill_text(node, parse_template(node.value, node.origin))
        except DefinitionError as error:
            return replace(node, fault=error)
        except RecursionError:
            return replace(node, fault=node.error("References nest too deeply.\nFlatten them."))

    def _key(self, key: str, child: ConfigNode) -> str:
        return self.fill(child.holding(key)).text() if self._strict else key

    def _fill_text(self, node: ConfigNode, parts: list[Expression]) -> ConfigNode:
        if any(isinstance(part, ConditionalExpression) for part in parts):
            self._reading.extension(
                "Databricks has no ${if(…)}.\nSet the value under each target instead.", node.origin
            )
        if len(parts) == 1:
            return self._evaluate(parts[0], node)
        texts = [self._evaluate(part, node).text() for part in parts]
        if sum(map(len, texts)) > MAX_BYTES:
            raise node.error("The references here expand to more than 1 MB.\nShorten them.")
        return node.holding("".join(texts))

    def _evaluate(self, expression: Expression, at: ConfigNode) -> ConfigNode:
        if isinstance(expression, str):
            return at.holding(expression)
        if isinstance(expression, Reference):
            return at.holding(self._follow(expression, at).value)
        operator, (first, *rest) = expression.operator, expression.operands
        left = self._evaluate(first, at)
        if operator in ("==", "!="):
            truth = (left.text() == self._evaluate(rest[0], at).text()) == (operator == "==")
            return at.holding(str(truth).lower())
        truth = replace(left, name=f"the condition of {operator}").boolean()
        if operator == "if":
            return self._evaluate(rest[0 if truth else 1], at)
        if operator == "!":
            return at.holding(str(not truth).lower())
        return left if truth == (operator == "||") else self._evaluate(rest[0], at)

    def _follow(self, reference: Reference, at: ConfigNode) -> ConfigNode:
        if reference in self._open:
            chain = " → ".join(map(str, [*self._open[self._open.index(reference) :], reference]))
            raise at.error(f"These references form a cycle: {chain}.\nGive one of them a value.")
        if len(self._open) > MAX_DEPTH:
            raise at.error(f"References lead on more than {MAX_DEPTH} times.\nShorten the chain.")
        if reference not in self._known:
            self._open.append(reference)
            try:
                found = self.fill(self._find(reference, at))
            finally:
                self._open.pop()
            self._known[reference] = found.fault or found
        known = self._known[reference]
        if isinstance(known, DefinitionError):
            raise known
        return known

    def _find(self, reference: Reference, at: ConfigNode) -> ConfigNode:
        match reference.path:
            case ("var", name, *rest) | ("variables", name, "value" | "default", *rest):
                return self._descend(self._variable(name, at), rest, reference, at)
            case ("resources", kind, key, "id" | "url" as attribute):
                return at.holding(self._resource_id(kind, key, attribute, at))
            case (namespace, *_) if namespace not in _NAMESPACES:
                hint = did_you_mean(namespace, _NAMESPACES)
                fix = f"\nFor a variable, write ${{var.{reference.path[-1]}}}."
                raise at.error(f"{reference} refers to nothing in the bundle.{hint or fix}")
        try:
            return self._descend(self._tree, list(reference.path), reference, at)
        except DefinitionError:
            dotted = ".".join(reference.path)
            if self._strict and self._built_in.get(dotted) == "":
                advice = "Write the value out, or set it for each target under `targets`."
                raise at.error(f"{reference} has no value in this project.\n{advice}") from None
            if dotted in self._built_in:
                return at.holding(self._built_in[dotted])
            if hint := did_you_mean(dotted, self._built_in):
                raise at.error(f"{reference} refers to nothing in the bundle.{hint}") from None
            raise

    def _descend(
        self, node: ConfigNode, path: list[str], reference: Reference, at: ConfigNode
    ) -> ConfigNode:
        for step in path:
            node = self.fill(node) if isinstance(node.value, str) else node
            children = node.value if isinstance(node.value, Mapping) else {}
            if isinstance(node.value, list):
                children = {str(index): child for index, child in enumerate(node.value)}
            if step not in children:
                raise node.fault or at.error(
                    f'{reference} refers to nothing: "{node.name}" has no "{step}".'
                    + (did_you_mean(step, children) or "\nDefine it, or correct the reference.")
                )
            node = children[step]
        return node

    def _variable(self, name: str, at: ConfigNode) -> ConfigNode:
        declared = self._tree["variables"].mapping()
        given = os.environ.get(f"BUNDLE_VAR_{name}")
        if given is not None and (name in declared or not self._has_root_file):
            return at.holding(given)
        if name not in declared:
            fix = "\nDeclare it under `variables` in databricks.yml"
            fix += "." if self._has_root_file else f", or set BUNDLE_VAR_{name}."
            hint = did_you_mean(name, declared)
            kind = DefinitionError if hint or self._has_root_file else DeclaredElsewhere
            raise kind(f'The variable "{name}" is not declared.{hint or fix}', at.origin)
        if name in self._overrides:
            return self._overrides[name]
        variable = declared[name]
        if isinstance(variable.value, str):
            return variable
        if variable["default"]:
            return variable["default"]
        # With no workspace to look an id up in, the name stands for it.
        for looked_up in variable["lookup"].mapping().values():
            return looked_up
        raise at.error(
            f'The variable "{name}" has no value in the target "{self._target}".\n'
            f"Give it a `default` at {variable.origin}, or set BUNDLE_VAR_{name}."
        )

    def _resource_id(self, kind: str, key: str, attribute: str, at: ConfigNode) -> str:
        defined = self._tree["resources"][kind].mapping()
        if key in defined:
            return job_id(key) if (kind, attribute) == ("jobs", "id") else key
        hint = did_you_mean(key, defined)
        if hint or self._has_root_file:
            raise at.error(
                f'The bundle has no "{key}" under resources.{kind}.'
                + (hint or "\nDefine it, or add its file to `include`.")
            )
        return key


def _built_in(reading: BundleReader, target: str) -> dict[str, str]:
    """What the Databricks CLI would learn from the workspace and from Git."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "user"
    short_name = re.sub(r"\W", "_", user.partition("@")[0])
    folders = ("root_path", "file_path", "artifact_path", "resource_path", "state_path")
    git = ("branch", "commit", "origin_url", "actual_branch", "bundle_root_path")
    return {
        "bundle.name": reading.settings.root.name,
        "bundle.target": target,
        "bundle.environment": target,
        "bundle.mode": "",
        "bundle.uuid": "",
        **{f"bundle.git.{name}": "" for name in git},
        **{f"workspace.{name}": str(reading.settings.root) for name in folders},
        "workspace.host": "",
        "workspace.profile": "",
        "workspace.current_user.id": "0",
        "workspace.current_user.userName": user,
        "workspace.current_user.user_name": user,
        "workspace.current_user.displayName": user,
        "workspace.current_user.short_name": short_name,
        "workspace.current_user.domain_friendly_name": short_name.replace("_", "-"),
    }
