"""A pipeline's declarations as the statements that its SQL twin would have."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from freshness_assets.compiler import frame_tree
from freshness_assets.dataframes import udf_calls
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.definitions.datasets import Dataset, Flow, Kind, Snapshots
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.ddl.files import AddedFlow, ParsedStatement, SqlFile
from freshness_assets.loading.ddl.scripts import Statement
from freshness_assets.loading.python.callbacks import SnapshotFunction, unknown_columns
from freshness_assets.loading.python.messages import LoadedCode
from freshness_assets.pipelines import frames, options
from freshness_assets.pipelines.declarations import (
    DatasetDeclaration,
    Declaration,
    FlowDeclaration,
    SinkDeclaration,
)
from freshness_assets.pipelines.delivery import DeltaSink, FunctionSink
from freshness_assets.pipelines.program import Program
from freshness_assets.problems import DefinitionError, Problem
from freshness_assets.secrets import redacted


def load(program: Program) -> LoadedCode:
    program.run()
    backend = program.backend
    asked = [q.about for q in backend.asked if q.kind == "rows" and isinstance(q.about, Query)]
    loader = _Loader(program, lacked_answers=bool(program.failures and backend.unanswered))
    entries = defaultdict(list)
    for declaration in list(program.declarations):
        entries[declaration.file].append(loader.entry(declaration))
    functions = _registered(program)
    files = {
        file: SqlFile(tuple(entries[file]), tuple(filter(None, [program.failures.get(file)])))
        for file in program.code.pipeline.python_files
    }
    first = next(iter(files))
    files[first] = replace(files[first], problems=(*files[first].problems, *program.warnings))
    tables = frozenset(name for query in asked for name in query.tables.values())
    return LoadedCode(files, functions, frozenset(program.opened), tables, loader.lacked_answers)


def declaration_of(program: Program, key: str) -> Declaration:
    program.run()
    for declaration in program.declarations:
        if key_of(declaration) == key and declaration.file not in program.failures:
            return declaration
    cause = next(iter(program.failures.values()), None)
    cause = cause or Problem("The pipeline's code no longer defines this.\nLoad the project again.")
    raise DefinitionError(cause.message, cause.origin)


def frame_again(program: Program, key: str) -> tuple[Query, Query]:
    """The frame that a function gives now, and a query of everything that it read on the way."""
    declaration, spark = declaration_of(program, key), program.spark
    before = len(spark.reads)
    frame = frames.call(program, declaration)
    everything = frame_tree.Deferred(frame.at, "", (*spark.reads[before:], frame), unknown_columns)
    return spark.describe(frame), spark.describe(everything)


def key_of(declaration: Declaration) -> str:
    """What finds a declaration again in another run of the code."""
    names, target = declaration.names, getattr(declaration, "target", "")
    return (
        f"{type(declaration).__name__} {names.catalog}.{names.schema} {target} {declaration.name}"
    )


class _Loader:
    def __init__(self, program: Program, lacked_answers: bool) -> None:
        self.program, self.lacked_answers = program, lacked_answers
        self._code = replace(program.code, skipped=program.failures)
        self._sinks = {
            d.name.lower(): d for d in program.declarations if isinstance(d, SinkDeclaration)
        }

    def entry(self, declaration: Declaration) -> ParsedStatement:
        """A fault fails only the dataset that is declared, or that the flow writes to."""
        program, origin = self.program, declaration.origin
        program.spark.names = declaration.names
        entry = ParsedStatement(Statement(frames.source_text(declaration), origin, 0, 0))
        try:
            if isinstance(declaration, FlowDeclaration):
                entry = replace(
                    entry, role="flow", name=self._name(declaration, declaration.target)
                )
            else:
                private = getattr(declaration, "private", False)
                name = self._name(declaration, declaration.name)
                entry = replace(entry, role="dataset", name=name, local=private)
            if problem := program.failures.get(declaration.file):
                return replace(entry, problem=problem)
            for key, value in (declaration.spark_conf or {}).items():
                declaration.names.review_setting(key, str(value), origin)
            return replace(entry, content=self._content(declaration, entry))
        except DefinitionError as error:
            message, at = error.problem.message, error.problem.origin
            return replace(entry, problem=Problem(message, at if at and at.file else origin))

    def _content(self, declaration: Declaration, entry: ParsedStatement) -> Dataset | AddedFlow:
        assert entry.name is not None
        if isinstance(declaration, DatasetDeclaration):
            return self._dataset(declaration, entry.name, entry.statement.text)
        if isinstance(declaration, FlowDeclaration):
            return AddedFlow(entry.name, self._flow(declaration))
        assert isinstance(declaration, SinkDeclaration)
        sink: Any = FunctionSink(self._code, key_of(declaration))
        if declaration.function is None:
            sink = DeltaSink(options.sink_target(declaration), declaration.origin)
        text = entry.statement.text
        return Dataset(
            entry.name,
            Kind.STREAMING_TABLE,
            declaration.origin,
            text,
            sink_is_function=isinstance(sink, FunctionSink),
            sink=sink,
        )

    def _name(self, declaration: Declaration, text: str) -> TableName:
        """A sink's own table gets a suffix, since its target often has the sink's name."""
        name = _name(declaration, text)
        is_sink = text.lower() in self._sinks and not isinstance(declaration, DatasetDeclaration)
        return replace(name, table=f"{name.table}__sink") if is_sink else name

    def _dataset(self, declaration: DatasetDeclaration, name: TableName, text: str) -> Dataset:
        kind, origin = declaration.kind, declaration.origin
        frame = self._frame(declaration) if declaration.function else None
        if frame and frame.is_stream and kind is Kind.MATERIALIZED_VIEW:
            kind = None
            declaration.names.warn(
                f"{name} reads a stream, so it is a streaming table.\nDeclare it with table.",
                origin,
            )
        kind = kind or (
            Kind.STREAMING_TABLE if frame and frame.is_stream else Kind.MATERIALIZED_VIEW
        )
        dataset = Dataset(name, kind, origin, text, private=declaration.private)
        if frame and kind is Kind.STREAMING_TABLE:
            dataset = replace(dataset, flows=(Flow("", frame.query, origin),))
        elif frame:
            dataset = replace(dataset, query=frame.query)
        with self.program.running(declaration.file):
            return options.with_options(dataset, declaration, self.program.spark)

    def _flow(self, declaration: FlowDeclaration) -> Flow:
        name, origin = declaration.name.rpartition(".")[2].lower(), declaration.origin
        if declaration.expectations:
            raise DefinitionError(
                "A flow has no expectations of its own.\nGive them to create_streaming_table."
            )
        if declaration.from_snapshots:
            with self.program.running(declaration.file):
                return self._snapshot_flow(declaration)
        if declaration.cdc is not None:
            with self.program.running(declaration.file):
                query, cdc = options.change_feed(declaration, self.program.spark)
            return Flow(name, query, origin, declaration.once, cdc)
        query, sink = self._frame(declaration).query, self._sinks.get(declaration.target.lower())
        if not declaration.updates:
            return Flow(name, query, origin, declaration.once, into_sink=sink is not None)
        if sink is None or sink.function is None:
            raise DefinitionError(
                f"{declaration.target} cannot take the changed rows of an update_flow.\n"
                "Target a foreach_batch_sink that merges them, or use append_flow."
            )
        return Flow(name, query, origin, output_mode="update")

    def _snapshot_flow(self, declaration: FlowDeclaration) -> Flow:
        spark, at, source = (
            self.program.spark,
            declaration.origin,
            (declaration.cdc or {})["source"],
        )
        if callable(source):
            reads = tuple(frames.named_in(self.program, replace(declaration, function=source)))
            query = spark.describe(frame_tree.Deferred(at, "snapshots", reads, unknown_columns))
            snapshots = Snapshots(SnapshotFunction(self._code, key_of(declaration)))
        else:
            query, snapshots = options.snapshot_query(source, spark, at), Snapshots()
        return Flow(
            "", query, at, cdc=options.snapshot_rules(declaration, spark), snapshots=snapshots
        )

    def _frame(self, declaration: Declaration) -> frames.DeclaredFrame:
        frame = frames.declared_frame(self.program, declaration, key_of(declaration))
        self.lacked_answers |= frame.is_guessed
        return frame


def _name(declaration: Declaration, text: str) -> TableName:
    if redacted(text) != text:
        raise DefinitionError("This name holds a secret, and names are stored and shown.")
    origin = declaration.origin
    name = declaration.names.complete(name_parts(str(text).strip(), origin), origin)
    if name.catalog == "system":
        raise DefinitionError("The catalog `system` is read-only.\nChoose another.")
    return name


def _registered(program: Program) -> dict[str, frame_tree.Udf]:
    """For the pipeline's SQL files, which call them on single rows."""
    found = {}
    at = program.code.pipeline.origin
    for name, function in program.spark.functions.items():
        try:
            call = udf_calls.call(program.spark, function, (), (), at)
        except DefinitionError as error:
            program.spark.names.warn(error.problem.message, at)
            continue
        if not call.arguments:
            found[name] = call.function
    return found
