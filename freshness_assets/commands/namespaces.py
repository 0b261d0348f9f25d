"""CREATE of a catalog, a schema or a volume."""

from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.results import Result
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.storage.paths import resolve, warehouse_location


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
