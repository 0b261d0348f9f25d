"""Taking URLs apart as java.net.URI does, and form encoding."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import attempt, build, fail, share
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import known, optional
from freshness_assets.definitions import types as t

_CHARACTER = r'(?:[^\x00-\x20\x7f"#%<>\\^`{|}]|%[0-9a-fA-F]{2})'
_VALID = f"{_CHARACTER}*(?:#{_CHARACTER}*)?"
_SCHEME = "[a-zA-Z][a-zA-Z0-9+.-]*"
_BEFORE_PATH = rf"^(?:{_SCHEME}:)?(?://[^/?#]*)?"
_LABEL = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_HOST = rf"(?:{_LABEL}\.)*{_LABEL}\.?|\[[0-9a-fA-F:.]+\]"
_AFTER_HOST = r"(?::\d*)?(?:[/?#]|$)"
_PARTS = {
    "PROTOCOL": f"^({_SCHEME}):",
    "REF": "#(.*)",
    "AUTHORITY": f"^(?:{_SCHEME}:)?//([^/?#]+)",
    "USERINFO": f"^(?:{_SCHEME}:)?//([^/?#@]*)@(?:{_HOST}){_AFTER_HOST}",
    "HOST": f"^(?:{_SCHEME}:)?//(?:[^/?#@]*@)?({_HOST}){_AFTER_HOST}",
    "PATH": _BEFORE_PATH + "([^?#]*)",
    "FILE": _BEFORE_PATH + "([^#]*)",
    "QUERY": r"^[^?#]*\?([^#]*)",
}

define(
    "url_encode",
    [t.STRING],
    t.STRING,
    "replace(replace(replace(url_encode({}), '%20', '+'), '%2A', '*'), '~', '%7E')",
)


@function("url_decode", t.STRING)
def _url_decode(text: Scalar) -> Scalar:
    template = (
        "CASE WHEN NOT regexp_full_match({0}, {1}) THEN {2} "
        "ELSE url_decode(replace({0}, '+', ' ')) END"
    )
    failure = fail("Cannot decode the URL ", text)
    return build(t.STRING, template, text, "(?:[^%]|%[0-9a-fA-F]{2})*", failure)


function("try_url_decode", t.STRING)(lambda text: attempt(_url_decode, text))


@function("try_parse_url", t.STRING, known(t.STRING), optional(t.STRING))
def _try_parse_url(url: Scalar, part: str | None, key: Scalar | None = None) -> Scalar:
    if part not in _PARTS or (key and part != "QUERY"):
        return constant(None, t.STRING)
    template = (
        "CASE WHEN regexp_full_match({0}, {1}) AND regexp_matches({0}, {2}) "
        "AND NOT ({3} AND regexp_matches({0}, {4})) THEN regexp_extract({0}, {2}, 1) END"
    )
    hierarchical = part not in ("PROTOCOL", "REF")
    found = build(t.STRING, template, url, _VALID, _PARTS[part], hierarchical, f"^{_SCHEME}:[^/]")
    if key is None:
        return found
    pattern = build(t.STRING, "'(?:&|^)(?:' || {} || ')=([^&]*)'", key)
    template = "CASE WHEN regexp_matches({0}, {1}) THEN regexp_extract({0}, {1}, 1) END"
    return build(t.STRING, template, found, pattern)


@function("parse_url", t.STRING, known(t.STRING), optional(t.STRING))
def _parse_url(url: Scalar, part: str | None, key: Scalar | None = None) -> Scalar:
    def checked(given: Scalar) -> Scalar:
        template = "CASE WHEN NOT regexp_full_match({}, {}) THEN {} ELSE {} END"
        failure = fail("Not a URL (try_parse_url gives NULL): ", given)
        return build(t.STRING, template, given, _VALID, failure, _try_parse_url(given, part, key))

    return share(checked, url)
