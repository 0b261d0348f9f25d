"""Sending one notice to its recipients."""

import json
import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from freshness_assets.definitions.settings import Settings

SMTP_VARIABLE = "FRESHNESS_SMTP_URL"
_TIMEOUT_SECONDS = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notice:
    event_type: str
    subject: str
    message: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Added to a webhook's JSON."""


class _Undelivered(Exception):
    pass


def deliver(settings: Settings, notice: Notice, recipients: Iterable[str]) -> None:
    """A notice that cannot be sent is logged, and never fails the work that it is about."""
    for recipient in dict.fromkeys(recipients):
        try:
            if advice := missing_setting(settings, recipient):
                raise _Undelivered(advice)
            if _is_email(recipient):
                _send_email(settings, notice, recipient)
            else:
                _post(_webhook_url(settings, recipient), notice)
        except Exception as error:
            # A URL is often its own password, and libraries quote it in their errors.
            shown = "a webhook" if "://" in recipient else recipient
            cause = str(error) if isinstance(error, _Undelivered) else _kind_of(error)
            _log.warning("Could not notify %s: %s", shown, cause)


def missing_setting(settings: Settings, recipient: str) -> str | None:
    """What to set before `recipient` can be reached."""
    if _is_email(recipient):
        if not re.match(r"(?i)smtps?://[^/:?]", _smtp_url(settings)):
            return f"set {SMTP_VARIABLE} to smtp://user:password@host:587."
    elif not _webhook_url(settings, recipient):
        return f"give its URL under `webhooks` in freshness.yml, or in {_variable(recipient)}."
    return None


def _is_email(recipient: str) -> bool:
    return "@" in recipient and "://" not in recipient


def _smtp_url(settings: Settings) -> str:
    return os.environ.get(SMTP_VARIABLE) or settings.smtp_url or ""


def _variable(webhook: str) -> str:
    return "FRESHNESS_WEBHOOK_" + re.sub(r"\W", "_", webhook).upper()


def _kind_of(error: Exception) -> str:
    status = getattr(error, "code", None) or getattr(error, "smtp_code", None)
    cause = getattr(error, "reason", error)
    if status:
        return f"the server answered {status}."
    return f"{getattr(cause, 'strerror', None) or type(error).__name__}."


def _webhook_url(settings: Settings, recipient: str) -> str:
    if "://" in recipient:
        return recipient
    return os.environ.get(_variable(recipient)) or settings.webhooks.get(recipient, "")


def _post(url: str, notice: Notice) -> None:
    import base64
    import urllib.request

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise _Undelivered("its URL should start with https:// or http://.")
    headers = {"Content-Type": "application/json"}
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    body = {
        "event_type": notice.event_type,
        "text": f"{notice.subject}\n{notice.message}".strip(),
        **notice.fields,
    }
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = urllib.request.Request(bare, json.dumps(body).encode(), method="POST")
    for name, value in headers.items():
        request.add_unredirected_header(name, value)
    urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS).close()


def _send_email(settings: Settings, notice: Notice, address: str) -> None:
    import smtplib
    import ssl
    from email.message import EmailMessage

    server = urlsplit(_smtp_url(settings))
    if not server.hostname:
        raise _Undelivered("the mail server's URL has no host.")
    email = EmailMessage()
    email["From"] = parse_qs(server.query).get("from", ["freshness@localhost"])[0]
    email["To"] = address
    email["Subject"] = " ".join(notice.subject.split())
    email.set_content(notice.message or notice.subject)
    trust = ssl.create_default_context()
    with (
        smtplib.SMTP_SSL(server.hostname, server.port or 0, timeout=_TIMEOUT_SECONDS, context=trust)
        if server.scheme == "smtps"
        else smtplib.SMTP(server.hostname, server.port or 0, timeout=_TIMEOUT_SECONDS)
    ) as connection:
        if server.username:
            if server.scheme == "smtp":
                connection.starttls(context=trust)
            connection.login(unquote(server.username), unquote(server.password or ""))
        connection.send_message(email)
