"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

HERE = Path()

ProjectOption = Annotated[
    Path,
    typer.Option(
        "--project",
        metavar="DIR",
        show_default=False,
        help="The project's folder. Default: the current one.",
    ),
]
TargetOption = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="NAME", help="A target of the project. Default: its default one."
    ),
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON object, and nothing else, to stdout.")
]
AllowBreakingOption = Annotated[
    bool, typer.Option("--allow-breaking", help="Let an edit through that breaks a reader.")
]
