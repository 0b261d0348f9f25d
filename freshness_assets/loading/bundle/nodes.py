"""A YAML or JSON value that knows its line, and reads itself as the type that a field needs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

_TRUE = ("true", "yes", "on")
_FALSE = ("false", "no", "off")


@dataclass(frozen=True)
class ConfigNode:
    """Scalars stay text, so that `1.10` and `no` reach a parameter as they were written.

    A value under a key has that key as its `name`, and the key's line as its `origin`.
    """

    value: "Mapping[str, ConfigNode] | Sequence[ConfigNode] | str | None"
    origin: SourceLocation
    name: str = "the file"
    has_anchor: bool = False
    fault: DefinitionError | None = None
    """Why a reference in the value was not filled in. It matters only if the value is read."""
    quoted: bool = field(default=False, compare=False)
    """Whether a YAML scalar was written as a string, whatever it looks like."""

    def __bool__(self) -> bool:
        """False for null, and so for a key that is absent."""
        return self.value is not None

    def __getitem__(self, key: str) -> "ConfigNode":
        found = self.mapping().get(key)
        return ConfigNode(None, self.origin, key) if found is None else found

    def required(self, key: str) -> "ConfigNode":
        if not self[key]:
            raise self.error(f'"{self.name}" has no "{key}".\nAdd it.')
        return self[key]

    def mapping(self) -> "Mapping[str, ConfigNode]":
        self._check()
        if isinstance(self.value, Mapping):
            return self.value
        if self.value is None:
            return {}
        raise self._wrong("a mapping", "Write `key: value` lines under it.")

    def only(self, keys: Collection[str]) -> "ConfigNode":
        """Refuse any other key, suggesting the nearest."""
        for key, child in self.mapping().items():
            if key not in keys:
                hint = did_you_mean(key[:100], keys) or f"\nUse one of: {', '.join(sorted(keys))}."
                raise child.error(f'"{key[:100]}" is not a key of "{self.name}".{hint}')
        return self

    def sequence(self) -> "Sequence[ConfigNode]":
        self._check()
        if isinstance(self.value, str | Mapping):
            raise self._wrong("a list", "Start each entry with `- `.")
        return self.value or ()

    def text(self, default: str = "") -> str:
        self._check()
        if isinstance(self.value, str):
            return self.value
        if self.value is None:
            return default
        raise self._wrong("text", "Put it in quotes if it starts with { or [.")

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.sequence())

    def text_mapping(self) -> dict[str, str]:
        return {key: child.text() for key, child in self.mapping().items()}

    def integer(self, default: int = 0, least: int = 0, most: int = 2**31 - 1) -> int:
        if not self:
            return default
        digits = re.fullmatch(r"([+-]?[0-9][0-9_]{0,18})(\.0*)?", self.text().strip())
        if not digits or not least <= (number := int(digits[1].replace("_", ""))) <= most:
            raise self._wrong(f"a whole number from {least} to {most}", "Correct it.")
        return number

    def boolean(self, default: bool = False) -> bool:
        if not self:
            return default
        if self.text().lower() not in (*_TRUE, *_FALSE):
            raise self._wrong("true or false", "Write one of those.")
        return self.text().lower() in _TRUE

    def choice(self, choices: Collection[str], default: str = "") -> str:
        if not self:
            return default
        if self.text() not in choices:
            hint = did_you_mean(self.text()[:100], choices) or f"\nUse {' or '.join(choices)}."
            raise self.error(f'"{self.text()[:100]}" is not a value of "{self.name}".{hint}')
        return self.text()

    def holding(
        self, value: "Mapping[str, ConfigNode] | Sequence[ConfigNode] | str | None"
    ) -> "ConfigNode":
        return replace(self, value=value)

    def error(self, message: str) -> DefinitionError:
        return DefinitionError(message, self.origin)

    def _check(self) -> None:
        if self.fault:
            raise self.fault

    def _wrong(self, expected: str, fix: str) -> DefinitionError:
        # The value is left out unless it is short and plain, as it may be a URL with a secret.
        found = "a mapping" if isinstance(self.value, Mapping) else "a list"
        if isinstance(self.value, str):
            found = f'"{self.value}"' if re.fullmatch(r"[\w .,${}+-]{0,60}", self.value) else "text"
        return self.error(f'"{self.name}" should be {expected}, not {found}.\n{fix}')
