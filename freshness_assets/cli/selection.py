"""The argument that picks datasets."""

from typing import Annotated

import typer

NamesArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME]...",
        show_default=False,
        help="Datasets; all by default. +NAME adds its upstreams, and NAME+ its downstreams.",
    ),
]
