"""CREATE, ALTER and DROP of catalogs and schemas, and CREATE VOLUME."""

from contextlib import suppress

from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.edits.change import drop_created
from freshness_assets.commands.inert import ALTERATIONS
from freshness_assets.commands.metastore import all_schemas, all_tables, volumes_in
from freshness_assets.commands.results import Result
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.properties import read_properties
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.storage.paths import resolve, warehouse_location
from freshness_assets.tables.errors import DamagedLog, UnsupportedFeature


def create_namespace(cursor: Cursor, context: ScriptContext) -> Result:
    """Each is a folder. An object store has none, so there nothing needs doing."""
    origin, settings = cursor.origin, context.project.settings
    cursor.expect("CREATE")
    what = cursor.expect("CATALOG", "SCHEMA", "DATABASE", "VOLUME")
    cursor.accept("IF NOT EXISTS")
    parts = cursor.dotted_name(f"the {what.lower()}'s name")
    if cursor.accept("COMMENT"):
        cursor.string()
        context.session.warn(f"The comment is not kept: a {what.lower()} is a folder.", origin)
    if cursor.accept("WITH DBPROPERTIES", "WITH PROPERTIES"):
        read_properties(cursor)
        context.session.warn(f"The properties are not kept: a {what.lower()} is a folder.", origin)
    cursor.finish()
    padding = {"CATALOG": ("default", "_"), "VOLUME": ()}.get(what, ("_",))
    name = context.session.complete((*parts, *padding), origin)
    if what == "VOLUME":
        folder = resolve(settings, "/Volumes/" + "/".join(name.parts))
    else:
        folder = warehouse_location(settings) / name.catalog / name.schema
    if folder.local:
        folder.local.mkdir(parents=True, exist_ok=True)
    return Result()


def alter_namespace(cursor: Cursor, context: ScriptContext) -> Result:
    """Each form that is taken is inert, but the schema or catalog must exist."""
    cursor.expect("ALTER")
    what = cursor.expect("CATALOG", "SCHEMA", "DATABASE")
    if not (what == "CATALOG" and cursor.at(*ALTERATIONS)):
        _find(cursor, context, what, required=True)
    if not cursor.at(*ALTERATIONS):
        raise cursor.unsupported(
            f"ALTER {what} … {cursor.key()} {cursor.key(1)}".rstrip(),
            f"A {what.lower()} is a folder. Move its tables with ALTER TABLE … RENAME TO.",
        )
    return Result()


def drop_namespace(cursor: Cursor, context: ScriptContext) -> Result:
    """Tables can be undropped. Files that people wrote or landed are never deleted."""
    origin, graph, warehouse = cursor.origin, context.project, context.warehouse
    cursor.expect("DROP")
    what = cursor.expect("CATALOG", "SCHEMA", "DATABASE")
    name, schemas = _find(cursor, context, what, required=not cursor.accept("IF EXISTS"))
    cascades = cursor.accept("CASCADE", "RESTRICT") == "CASCADE"
    cursor.finish(("CASCADE", "RESTRICT"))
    everything = {*all_tables(graph), *graph.datasets, *graph.functions}
    members = sorted(member for member in everything if member.parts[:2] in schemas)
    volumes = [f"/Volumes/{c}/{s}/{v}" for c, s in schemas for v in volumes_in(graph, c, s)]
    others = [".".join(place) for place in schemas if what == "CATALOG" and place[1] != "default"]
    if not cascades and (held := [*members, *volumes, *others]):
        raise DefinitionError(f"{name} is not empty: it holds {held[0]}.\nAdd CASCADE.", origin)
    tables = [m for m in members if str(m) not in graph.settings.tables and warehouse.exists(m)]
    for table in tables:
        with suppress(DamagedLog, UnsupportedFeature):
            warehouse.require_own(table)
    drop_created(context, members)
    for table in tables:
        warehouse.drop(table)
    _remove_empty_folders(context, schemas, what == "CATALOG")
    after = context.project
    still = {*after.datasets, *after.functions, *map(TableName.parse, after.settings.tables)}
    if graph.deferred:
        still.update(all_tables(after))
    if kept := [*(str(member) for member in members if member in still), *volumes]:
        context.session.warn(
            f"These stay in {name}, as the project's files define them or they lie outside the "
            f"warehouse: {', '.join(kept[:10])}{', …' if kept[10:] else '.'}\n"
            "A dataset is built again at its next refresh.",
            origin,
        )
    return Result(message=f"Dropped {name}." if schemas else f"{name} does not exist.")


def _find(
    cursor: Cursor, context: ScriptContext, what: str, required: bool
) -> tuple[str, list[tuple[str, str]]]:
    """Reads a name, and gives it in full with the schemas that it covers."""
    origin, parts = cursor.origin, cursor.dotted_name(f"the {what.lower()}'s name")
    padding = ("_", "_") if what == "CATALOG" else ("_",)
    prefix = context.session.complete((*parts, *padding), origin).parts[: -len(padding)]
    name, known = ".".join(prefix), sorted(all_schemas(context.project))
    if prefix[0] == "system":
        raise DefinitionError("The catalog system cannot be changed.", origin)
    schemas = [schema for schema in known if schema[: len(prefix)] == prefix]
    # An object store has no empty folders, so there a schema without tables leaves no trace.
    if required and not schemas and warehouse_location(context.project.settings).local:
        hint = did_you_mean(name, (".".join(schema[: len(prefix)]) for schema in known))
        raise DefinitionError(f"The {what.lower()} {name} does not exist.{hint}", origin)
    return name, schemas


def _remove_empty_folders(
    context: ScriptContext, schemas: list[tuple[str, str]], with_catalog: bool
) -> None:
    root = warehouse_location(context.project.settings).local
    if root is None:
        return
    for catalog, schema in schemas:
        with suppress(OSError):
            (root / catalog / schema).rmdir()
            if with_catalog:
                (root / catalog).rmdir()
