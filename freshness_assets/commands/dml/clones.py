"""CREATE TABLE … [DEEP | SHALLOW] CLONE."""

from freshness_assets.commands.dml.declarations import TableDeclaration
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.versions import table_version
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.properties import read_properties
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.copy_history import cloned_history
from freshness_assets.tables.cloning import cloned_files
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.time_travel import as_of, require_past
from freshness_assets.tables.transaction import Transaction

CLONES = ("CLONE", "DEEP CLONE", "SHALLOW CLONE")


def clone(
    cursor: Cursor, work: StatementAttempt, name: TableName, base: DeltaSnapshot | None
) -> Outcome:
    """The cursor is at one of `CLONES`. The clone replaces `base`, if there is one."""
    shallow = cursor.expect(*CLONES) == "SHALLOW CLONE"
    source = _source(cursor, work)
    declared = TableDeclaration()
    declared.copy_properties(source.properties)
    if cursor.accept("TBLPROPERTIES"):
        declared.set_properties(read_properties(cursor))
    if cursor.at("LOCATION"):
        raise cursor.unsupported("LOCATION", "Place the table under `tables` in freshness.yml.")
    cursor.finish()
    location = work.warehouse.location(name)
    if location == source.location:
        raise DefinitionError(f"{name} cannot be a clone of itself.\nUse RESTORE to go back.")
    if protocol.mapping_mode(declared.properties) != protocol.mapping_mode(source.properties):
        raise DefinitionError(f"A clone has the {protocol.MAPPING_MODE} of its source.")
    protocol.check_properties(declared.properties, source.properties)
    files, live = cloned_files(source, location, shallow), base.live_files if base else {}
    added = [file for file in files if file not in live]
    removed = list(live.keys() - set(files))
    parameters = {"source": str(source.name), "sourceVersion": str(source.version)}
    transaction = Transaction(
        "CLONE",
        added,
        removed,
        properties=declared.properties,
        info={"operationParameters": parameters | {"isShallow": str(shallow).lower()}},
        transactions={} if shallow else cloned_history(work.warehouse.settings, source, location),
        restores=source,
        replaces_table=True,
    )
    work.commit(name, base, transaction)
    copied = [] if shallow and location.local and source.location.local else added
    counts = {
        "source_table_size": source.size,
        "source_num_of_files": len(files),
        "num_removed_files": len(removed),
        "num_copied_files": len(copied),
        "removed_files_size": sum(file.size for file in removed),
        "copied_files_size": sum(file.size for file in copied),
    }
    done = f"Cloned version {source.version} of {source.name} as {name}."
    return Outcome(declared.message(done), counts)


def _source(cursor: Cursor, work: StatementAttempt) -> DeltaSnapshot:
    name = work.table_name(cursor)
    table = None if work.view(name) else work.catalog.snapshot(name, work.origin)
    if written := table_version(cursor):
        point = work.catalog.point(work.value(written))
        if table:
            require_past(table, point)
            table = as_of(table, point)
    if not isinstance(table, DeltaSnapshot):
        raise DefinitionError(
            f"{name} is not a Delta table, so it cannot be cloned.\nWrite AS SELECT * FROM {name}."
        )
    return table
