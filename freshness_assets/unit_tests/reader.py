"""Reads unit tests from a project's YAML files, or from Python's lists and dicts."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from freshness_assets.compiler.parser import parse_schema
from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle.discovery import project_files
from freshness_assets.loading.bundle.documents import read_document
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.unit_test_files import UNIT_TESTS, holds_unit_tests
from freshness_assets.loading.discovery import in_dbt_project
from freshness_assets.problems import DefinitionError, Problem, SourceLocation
from freshness_assets.unit_tests.cases import ExpectedResult, GivenInput, InputBatch, UnitTest

_TEST_KEYS = ("name", "description", "dataset", "model", "given", "batches", "now", "expect")
_DBT_CALL = re.compile(r"""(?:ref|source)\(((?:\s*["'][^"']+["']\s*,?)+)\)""")


def find_unit_tests(settings: Settings) -> tuple[list[UnitTest], list[Problem]]:
    """The tests that can be read, and what is wrong with the others."""
    tests: dict[tuple[str, str], UnitTest] = {}
    problems = []
    for file in project_files(settings, (".yml", ".yaml")):
        try:
            nodes = _listed_in(settings, file)
        except DefinitionError as error:
            problems.append(error.problem)
            continue
        for node in nodes:
            try:
                test = read_unit_test(replace(node, name="the test"), settings)
                earlier = tests.setdefault((test.dataset.text().lower(), test.name), test)
                if earlier is not test:
                    raise node.error(
                        f'"{test.name}" is already a test, at {earlier.origin}.\nRename one.'
                    )
            except DefinitionError as error:
                problems.append(error.problem)
    return list(tests.values()), problems


def read_unit_test(node: ConfigNode, settings: Settings) -> UnitTest:
    """The test's own `given` arrives with the first batch, and its `expect` follows the last."""
    node.only(_TEST_KEYS)
    name = node.required("name").text()
    node["description"].text()
    if node["dataset"] and node["model"]:
        raise node["model"].error('"model" is another word for "dataset".\nKeep only one.')
    dataset = node["model"] or node.required("dataset")
    now, batches = _moment(node["now"], settings), []
    for step in node["batches"].sequence():
        step.only(("given", "now", "expect"))
        now = _moment(step["now"], settings) or now
        batches.append(InputBatch(_given(step), now, _expected(step)))
    batches = batches or [InputBatch((), now, ())]
    batches[0] = replace(batches[0], given=(*_given(node), *batches[0].given))
    batches[-1] = replace(batches[-1], expected=(*batches[-1].expected, *_expected(node)))
    if not batches[-1].expected:
        node.required("expect")
    return UnitTest(name, node.origin, dataset.holding(_named(dataset)), tuple(batches))


def node_of(value: object, origin: SourceLocation, name: str = "the test") -> ConfigNode:
    """A Python value as YAML would have given it."""
    if isinstance(value, Mapping):
        members = {str(key): node_of(each, origin, str(key)) for key, each in value.items()}
        return ConfigNode(members, origin, name)
    if isinstance(value, list | tuple):
        return ConfigNode([node_of(each, origin, name) for each in value], origin, name)
    text = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
    text = text.lower() if isinstance(value, bool) else text
    return ConfigNode(None if value is None else text, origin, name, quoted=isinstance(value, str))


def _listed_in(settings: Settings, file: str) -> Sequence[ConfigNode]:
    if not holds_unit_tests(settings.root, file) or in_dbt_project(settings.root, file):
        return ()
    document = read_document(settings.root, file)
    anchors = [key for key, child in document.mapping().items() if child.has_anchor]
    document.only((UNIT_TESTS, "version", *anchors))
    return document.required(UNIT_TESTS).sequence()


def _named(node: ConfigNode) -> str:
    """dbt writes a table as ref('name') or source('schema', 'name')."""
    call = _DBT_CALL.fullmatch(text := node.text().strip())
    return ".".join(re.findall(r"""["']([^"']+)["']""", call[1])) if call else text


def _given(holder: ConfigNode) -> tuple[GivenInput, ...]:
    inputs = []
    for node in holder["given"].sequence():
        node.only(("input", "rows", "format", "columns", "files", "replace"))
        source = node.required("input")
        if ("rows" in node.mapping()) == ("files" in node.mapping()):
            raise node.error(
                'An input needs either "rows" or "files".\nFor an empty one, write `rows: []`.'
            )
        stated = node["columns"]
        inputs.append(
            GivenInput(
                source.holding(_named(source)),
                _rows(node),
                parse_schema(stated.text(), stated.origin) if stated else (),
                node["files"].mapping(),
                node["replace"].boolean(),
            )
        )
    return tuple(inputs)


def _expected(holder: ConfigNode) -> tuple[ExpectedResult, ...]:
    if "expect" not in holder.mapping():
        return ()
    node = holder["expect"].only(("rows", "format", "columns", "expectations", "error"))
    has_rows, expectations = "rows" in node.mapping(), node["expectations"].mapping()
    if not (has_rows or expectations or node["error"]):
        raise node.error('"expect" expects nothing.\nGive it "rows", "expectations" or "error".')
    if node["error"] and (has_rows or expectations):
        raise node["error"].error(
            'A refresh that fails has no result.\nLeave out "rows" and "expectations".'
        )
    if node["columns"] and not has_rows:
        raise node["columns"].error('"columns" chooses what to compare of "rows".\nAdd "rows".')
    for counts in expectations.values():
        if not counts.only(("passed", "failed")).mapping():
            raise counts.error(f'"{counts.name}" has no count.\nWrite {{failed: 1}}.')
        for count in counts.mapping().values():
            counts.required(count.name).integer()
    rows, error = _rows(node) if has_rows else None, node["error"].text() if node["error"] else None
    return (ExpectedResult(node.origin, rows, node["columns"].sequence(), expectations, error),)


def _rows(holder: ConfigNode) -> Sequence[ConfigNode]:
    if holder["format"].choice(("dict", "csv"), "dict") == "csv":
        return list(_csv_rows(holder["rows"]))
    rows = [replace(row, name="a row") for row in holder["rows"].sequence()]
    for row in rows:
        row.mapping()
    return rows


def _csv_rows(node: ConfigNode) -> Iterator[ConfigNode]:
    """An empty field is NULL. Lines count from the one after `rows: |`."""
    lines = csv.reader(io.StringIO(node.text()), skipinitialspace=True, strict=True)
    try:
        header = [name.strip() for name in next(filter(None, lines), ())]
        if len(set(header)) < len(header):
            raise node.error("The header names a column twice.\nRemove one.")
        for cells in filter(None, lines):
            at = node.origin.down(lines.line_num)
            if len(cells) > len(header):
                raise csv.Error(f"it has {len(cells)} fields, and the header {len(header)}")
            pairs = zip(header, cells, strict=False)
            yield ConfigNode({n: ConfigNode(cell or None, at, n) for n, cell in pairs}, at, "a row")
    except csv.Error as error:
        raise DefinitionError(
            f"This row is not valid CSV: {error}.\nPut text that has a comma in double quotes.",
            node.origin.down(lines.line_num),
        ) from None


def _moment(node: ConfigNode, settings: Settings) -> datetime | None:
    if not node:
        return None
    try:
        moment = datetime.fromisoformat(node.text().strip())
    except ValueError:
        raise node.error(
            f'"now" cannot be "{node.text()[:100]}".\nGive a time such as 2026-03-08T10:00 (in the '
            "project's time zone) or 2026-03-08T09:00Z."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(settings.time_zone))
