"""Keeping the credentials in the environment out of all that is printed, stored or shown."""

import os
import re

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
    for name, value in os.environ.items():
        least = 1 if name.startswith(SECRET_PREFIX) else _SHORTEST_GUESSED_SECRET
        if len(value) >= least and value in text and _SECRET_NAME.search(name):
            text = text.replace(value, "[REDACTED]")
    return text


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
