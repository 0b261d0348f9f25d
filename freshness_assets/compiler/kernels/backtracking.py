"""Java regular expressions that RE2 cannot run: look-around, back-references, empty matches.

No array library has a backtracking engine, so the `regex` package is given each value in turn.
"""

from collections.abc import Iterator
from itertools import islice
from typing import TypeAlias

import pyarrow as pa
import regex

from freshness_assets.compiler.scalars.java_regex import compiled, replacement_parts

Column: TypeAlias = pa.ChunkedArray


def regexp_instr(texts: Column, patterns: Column) -> pa.Array:
    found = (next(matches, None) for _, matches in _searches(texts, patterns))
    return pa.array([match.start() + 1 if match else 0 for match in found], pa.int32())


def regexp_extract_all(texts: Column, patterns: Column, groups: Column) -> pa.Array:
    rows = zip(_searches(texts, patterns), groups.to_pylist(), strict=True)
    found = [[match[group] or "" for match in matches] for (_, matches), group in rows]
    return pa.array(found, pa.list_(pa.string()))


def regexp_replace(texts: Column, patterns: Column, replacements: Column) -> pa.Array:
    results = []
    rows = zip(_searches(texts, patterns), replacements.to_pylist(), strict=True)
    for (text, matches), replacement in rows:
        pieces, end = [], 0
        for match in matches:
            pieces.append(text[end : match.start()])
            for part in replacement_parts(replacement, match.re):
                pieces.append(part if isinstance(part, str) else match[part] or "")
            end = match.end()
        results.append("".join(pieces) + text[end:])
    return pa.array(results, pa.string())


def split(texts: Column, patterns: Column, limits: Column) -> pa.Array:
    results = []
    rows = zip(_searches(texts, patterns), patterns.to_pylist(), limits.to_pylist(), strict=True)
    for (text, matches), pattern, limit in rows:
        pieces, end = [], 0
        # An empty pattern parts the characters, and leaves no empty piece after the last.
        last = len(text) - (not pattern)
        separators = (match for match in matches if 0 < match.end() <= last)
        for match in islice(separators, limit - 1 if limit > 0 else None):
            pieces.append(text[end : match.start()])
            end = match.end()
        results.append([*pieces, text[end:]])
    return pa.array(results, pa.list_(pa.string()))


def _searches(texts: Column, patterns: Column) -> Iterator[tuple[str, Iterator[regex.Match]]]:
    for text, pattern in zip(texts.to_pylist(), patterns.to_pylist(), strict=True):
        yield text, _matches(compiled(pattern), text)


def _matches(pattern: regex.Pattern, text: str) -> Iterator[regex.Match]:
    """Java moves on a character after an empty match, where Python would try for a longer one."""
    match = pattern.search(text)
    while match:
        yield match
        empty, end = match.start() == match.end(), match.end()
        # Searching from the end first keeps \G there.
        match = pattern.search(text, end)
        if match and empty and match.start() == end:
            match = pattern.search(text, end + 1) if end < len(text) else None
