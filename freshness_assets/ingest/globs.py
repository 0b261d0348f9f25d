"""Databricks' glob patterns: `?`, `*`, `[a-z]`, `[^a]` and `{ab,cd}`."""

import re

_FIRST_WILDCARD = re.compile(r"[*?\[{]")
_TOKEN = re.compile(r"\\.|\[[^\]]+\]|\*\*/|\*\*|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def split_glob(path: str) -> tuple[str, str]:
    """The folder before the first wildcard, and the pattern below it, which may be empty."""
    wildcard = _FIRST_WILDCARD.search(path)
    if wildcard is None:
        return path.rstrip("/") or "/", ""
    folder, slash, _ = path[: wildcard.start()].rpartition("/")
    return folder or slash or ".", path[len(folder + slash) :].rstrip("/")


def compile_glob(pattern: str) -> re.Pattern[str]:
    """Matches a whole relative path, or any path below a folder that matches. Raises re.error."""
    parts, depth = [], 0
    for token in _TOKEN.findall(pattern):
        if token == "{":
            depth += 1
            parts.append("(?:")
        elif token == "}" and depth:
            depth -= 1
            parts.append(")")
        elif token == "," and depth:
            parts.append("|")
        elif token.startswith("[") and len(token) > 1:
            negated = token[1] in "^!"
            members = re.escape(token[1 + negated : -1]).replace("\\-", "-")
            parts.append(f"[{'^/' if negated else ''}{members}]")
        else:
            parts.append(_WILDCARDS.get(token) or re.escape(token[-1]))
    return re.compile("".join(parts) + "(?:/.*)?", re.DOTALL)
