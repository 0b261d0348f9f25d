"""Keeping the credentials in the environment out of all that is printed, stored or shown."""

import json
import os
import re
from functools import lru_cache
from urllib.parse import quote, quote_plus

SECRET_PREFIX = "FRESHNESS_SECRET_"
_SECRET_NAME = re.compile(r"SECRET|PASSWORD|TOKEN|_KEY$|^FRESHNESS_(WEBHOOK_|\w+_URL$)")
# Ordinary words and numbers would otherwise be blanked out of every log.
_SHORTEST_GUESSED_SECRET = 8
_QUOTED = r"""(?:'''.*?'''|\"\"\".*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
# A credential that is written out as the value of one of Kafka's options, in SQL or in Python.
_KAFKA_CREDENTIAL = re.compile(
    r"""(kafka\.[\w.]*(?:jaas\.config|password|keystore\.key)[`'"]\s*(?:=>|[,:])\s*[rf]?)"""
    rf"{_QUOTED}(?:\s*(?:\|\||\+)?\s*{_QUOTED})*",
    re.IGNORECASE | re.DOTALL,
)
_JAAS_PASSWORD = re.compile(r"""(LoginModule\s[^;]*?(?:password|clientSecret)\s*=\s*)\S+""")
_REFERENCE = re.compile(r"\{\{secrets/([^{}]+)\}\}")


def redacted(text: str) -> str:
    secrets = (name for name in os.environ if _SECRET_NAME.search(name))
    spellings = {spelling for name in secrets for spelling in _spellings(name, os.environ[name])}
    # One secret may be the start of another.
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, "[REDACTED]")
    return text


@lru_cache(maxsize=256)
def _spellings(name: str, value: str) -> frozenset[str]:
    """As it is, as Python, JSON, SQL and URLs escape it, and by lines, as a log takes it."""
    least = 1 if name.startswith(SECRET_PREFIX) else _SHORTEST_GUESSED_SECRET
    value = value.strip()
    if len(value) < least:
        return frozenset()
    raw = os.fsencode(value)
    escaped = repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1], value.replace("'", "''")
    lines = (line.strip() for line in value.splitlines())
    long_lines = (line for line in lines if len(line) >= _SHORTEST_GUESSED_SECRET)
    return frozenset((value, *escaped, quote(raw), quote(raw, ""), quote_plus(raw), *long_lines))


def without_credentials(code: str) -> str:
    """A definition's text, as it may be shown or stored."""
    code = _KAFKA_CREDENTIAL.sub(r"\1'[REDACTED]'", code)
    return _JAAS_PASSWORD.sub(r"\1[REDACTED]", code)


def secret_variable(*names: str) -> str:
    """The environment variable that holds the secret of a scope and a key."""
    return SECRET_PREFIX + re.sub(r"\W", "_", "_".join(names)).upper()


def concealed(text: str) -> str:
    """With a reference, as Databricks writes them, in place of each secret's value."""
    names = {v: n for n, v in os.environ.items() if v and n.startswith(SECRET_PREFIX)}
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))

    def reference(found: re.Match[str]) -> str:
        return f"{{{{secrets/{names[found[0]].removeprefix(SECRET_PREFIX)}}}}}"

    return re.sub(values, reference, text) if names else text


def revealed(text: str) -> str:
    """The inverse of `concealed`. Raises `KeyError`, with its variable, for an unset secret."""
    return _REFERENCE.sub(lambda found: os.environ[secret_variable(found[1])], text)
