import pyarrow.parquet

from freshness_assets.refresh.record import read_record
from freshness_assets.tables.warehouse import PRIVATE_FOLDER, Warehouse


def state_rows(project, table):
    """The number of rows in all the private files that a streaming table's last commit needs."""
    graph = project.graph()
    record = read_record(Warehouse.of(graph.settings).latest(graph.resolve(table)))
    paths = (project.path(table) / PRIVATE_FOLDER / name for name in record.state_files)
    return sum(pyarrow.parquet.read_metadata(path).num_rows for path in paths)
