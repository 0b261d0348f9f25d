"""`freshness init`"""

import shlex
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, ProjectOption, TargetOption
from freshness_assets.cli.output import show
from freshness_assets.problems import DefinitionError

_STARTER = files("freshness_assets.cli") / "starter"
_PLACES = {
    "sales.sql": "sales.sql",
    "freshness.yml": "freshness.yml",
    "daily_revenue.yml": "tests/daily_revenue.yml",
    "gitignore": ".gitignore",
    "orders.csv": "volumes/main/raw/orders/orders.csv",
}
_NEXT_STEPS = """Wrote a project in {folder}. Its definitions are in sales.sql.

Next:{enter}
  freshness test
  freshness refresh
  freshness sql "SELECT * FROM main.gold.daily_revenue ORDER BY ALL"

Or keep it fresh under Dagster, and change a source from another terminal:
  freshness dev
  freshness sql "UPDATE main.raw.customers SET country = 'CA' WHERE customer_id = 4\""""


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder that is new or empty.")
    ] = HERE,
    project: ProjectOption = HERE,
    target: TargetOption = None,
) -> None:
    """Write a small working project, with data."""
    folder = project / folder
    if target:
        raise DefinitionError("A new project has no targets.\nLeave out --target.")
    if folder.exists() and not folder.is_dir():
        raise DefinitionError(f"{folder} is a file.\nGive a folder that is new or empty.")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise DefinitionError(f"{folder} is not empty.\nGive a folder that is new or empty.")
    folder.mkdir(parents=True, exist_ok=True)
    # Built aside, so that a failure leaves no half of a project.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".init-") as staging:
        _write_project(Path(staging))
        for path in Path(staging).iterdir():
            if not (folder / path.name).exists():
                shutil.move(path, folder)
    if folder == HERE:
        show(_NEXT_STEPS.format(folder="this folder", enter=""))
    else:
        show(_NEXT_STEPS.format(folder=folder, enter=f"\n  cd {shlex.quote(str(folder))}"))


def _write_project(root: Path) -> None:
    from freshness_assets.commands.execute import execute
    from freshness_assets.loading import load_graph

    for source, place in _PLACES.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        (root / place).write_bytes((_STARTER / source).read_bytes())
    execute(load_graph(root), (_STARTER / "customers.sql").read_text("utf-8"))
