"""Keeping the credentials in the environment out of all that is printed, stored or shown."""

import os
import re

SECRET_PREFIX = "FRESHNESS_SECRET_"
_SECRET_NAME = re.compile(r"SECRET|PASSWORD|TOKEN|_KEY$|^FRESHNESS_(WEBHOOK_|\w+_URL$)")
# Ordinary words and numbers would otherwise be blanked out of every log.
_SHORTEST_GUESSED_SECRET = 8


def redacted(text: str) -> str:
    for name, value in os.environ.items():
        least = 1 if name.startswith(SECRET_PREFIX) else _SHORTEST_GUESSED_SECRET
        if len(value) >= least and value in text and _SECRET_NAME.search(name):
            text = text.replace(value, "[REDACTED]")
    return text
