"""The Java client's options, which Spark takes as `kafka.*`, as librdkafka's.

No message here may quote a value, since any of them can be a credential.
"""

import re
from collections.abc import Mapping

from freshness_assets.definitions.queries import KafkaRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.kafka.options import kafka_options
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.storage.paths import resolve

_ALIKE = (
    *("bootstrap.servers", "client.id", "client.rack", "client.dns.lookup", "group.id"),
    *("security.protocol", "sasl.mechanism", "sasl.username", "sasl.password"),
    *("sasl.oauthbearer.token.endpoint.url", "ssl.key.password", "ssl.keystore.password"),
    *("isolation.level", "session.timeout.ms", "metadata.max.age.ms", "connections.max.idle.ms"),
    *("fetch.min.bytes", "fetch.max.bytes", "max.partition.fetch.bytes", "check.crcs"),
    *("reconnect.backoff.ms", "reconnect.backoff.max.ms", "retry.backoff.ms"),
)
_RENAMED = {
    "request.timeout.ms": "socket.timeout.ms",
    "fetch.max.wait.ms": "fetch.wait.max.ms",
    "ssl.truststore.certificates": "ssl.ca.pem",
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
}
_TRANSLATED = (
    *("sasl.jaas.config", "sasl.login.callback.handler.class"),
    "ssl.endpoint.identification.algorithm",
    *("ssl.truststore.location", "ssl.truststore.type"),
    *("ssl.keystore.location", "ssl.keystore.type"),
)
_DEFAULTS = {
    "isolation.level": "read_uncommitted",
    "socket.timeout.ms": "10000",
    "fetch.wait.max.ms": "50",
}
_JAAS = re.compile(r"\s*[\w.$]*?(\w+)LoginModule\s+\w+(.*?);?\s*", re.DOTALL)
_JAAS_OPTION = re.compile(
    r"""\s*([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|(\S+))"""
)
_PASSWORD = {"username": "sasl.username", "password": "sasl.password"}
_LOGINS = {
    "Plain": _PASSWORD,
    "Scram": _PASSWORD,
    "OAuthBearer": {
        "clientId": "sasl.oauthbearer.client.id",
        "clientSecret": "sasl.oauthbearer.client.secret",
        "scope": "sasl.oauthbearer.scope",
    },
}


def client_config(settings: Settings, read: KafkaRead, with_secrets: bool = True) -> dict[str, str]:
    given = kafka_options(read, with_secrets).client
    try:
        return _translated(settings, given)
    except DefinitionError as error:
        raise DefinitionError(error.problem.message, read.origin) from None


def _translated(settings: Settings, given: Mapping[str, str]) -> dict[str, str]:
    known = (*_ALIKE, *_RENAMED, *_TRANSLATED)
    for key in (key for key in given if key not in known):
        hint = did_you_mean(key, known) or "\ndocs/kafka.md lists those that are."
        raise DefinitionError(f"The Kafka option kafka.{key} is not supported.{hint}")
    config = _DEFAULTS | {_RENAMED.get(k, k): v for k, v in given.items() if k not in _TRANSLATED}
    if "LoginModule" in (jaas := given.get("sasl.jaas.config", "")) or "{{secrets/" not in jaas:
        config |= _login(jaas) if jaas else {}
    handler = given.get("sasl.login.callback.handler.class", "")
    if handler and not handler.endswith("OAuthBearerLoginCallbackHandler"):
        raise DefinitionError(
            "kafka.sasl.login.callback.handler.class names Java code, which cannot run here.\n"
            "Log in with PLAIN, SCRAM, OAuth client credentials or a certificate."
        )
    if "sasl.oauthbearer.token.endpoint.url" in given:
        config["sasl.oauthbearer.method"] = "oidc"
    if (check := given.get("ssl.endpoint.identification.algorithm")) is not None:
        config["ssl.endpoint.identification.algorithm"] = check.lower() or "none"
    if path := _store(settings, given, "truststore", ("PEM",))[1]:
        config["ssl.ca.location"] = path
    kind, path = _store(settings, given, "keystore", ("PEM", "PKCS12"))
    if path and kind == "PEM":
        config |= {"ssl.certificate.location": path, "ssl.key.location": path}
    elif path:
        config["ssl.keystore.location"] = path
    return config


def _login(jaas: str) -> dict[str, str]:
    entry = _JAAS.fullmatch(jaas)
    if entry is None or entry[1] not in _LOGINS or _JAAS_OPTION.sub("", entry[2]).strip():
        raise DefinitionError(
            "kafka.sasl.jaas.config must be one entry for PlainLoginModule, ScramLoginModule or "
            "OAuthBearerLoginModule.\nWrite the module, then required, then its options as "
            'name="value", and end with a semicolon.'
        )
    names, config = _LOGINS[entry[1]], {}
    for option in _JAAS_OPTION.finditer(entry[2]):
        if option[1] not in names:
            raise DefinitionError(
                f"{entry[1]}LoginModule takes only {', '.join(names)} in kafka.sasl.jaas.config."
            )
        config[names[option[1]]] = re.sub(r"\\(.)", r"\1", option[option.lastindex or 0])
    return config


def _store(
    settings: Settings, given: Mapping[str, str], store: str, kinds: tuple[str, ...]
) -> tuple[str, str | None]:
    """The type of a store of certificates, and its path on this machine."""
    path = given.get(f"ssl.{store}.location")
    by_name = "PKCS12" if (path or "").lower().endswith((".p12", ".pfx")) else "PEM"
    by_name = "JKS" if (path or "").lower().endswith(".jks") else by_name
    kind = given.get(f"ssl.{store}.type", by_name).upper()
    if kind not in kinds:
        raise DefinitionError(
            f"kafka.ssl.{store}.type must be {' or '.join(kinds)}.\n"
            "Convert the store with keytool or openssl."
        )
    if path is None:
        return kind, None
    if (local := resolve(settings, path).local) is None:
        raise DefinitionError(f"kafka.ssl.{store}.location must be a file on this machine.")
    return kind, str(local)
