"""Finds the command that was asked for, runs it, and turns failures into messages."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from itertools import pairwise

import typer

from freshness_assets.cli.output import only_data_on_stdout, print_json, tell
from freshness_assets.garbage import collect_seldom
from freshness_assets.problems import DefinitionError, FreshnessError

# The summaries are here so that `--help` imports no command, and a command imports no other.
COMMANDS = {
    "init": "Write a small working project, with data.",
    "dev": "Start Dagster for the project, with every unpaused trigger on.",
    "check": "Validate the project without touching data.",
    "test": "Run the unit tests on their given rows, with no warehouse.",
    "plan": "Say what the next refresh would do, and write nothing.",
    "refresh": "Bring datasets up to date, in dependency order.",
    "rewind": "Undo a bad load, in a streaming table and all that is downstream.",
    "sql": "Run Databricks SQL against the project.",
    "status": "Show which datasets are fresh, and what the stale ones wait for.",
    "why": "Say why a dataset or job last ran, and why it is not running now.",
    "explain": "Show a dataset's refresh plan: incremental or not, and the reason.",
    "lineage": "Show everything upstream and downstream of a table or column.",
    "verify": "Recompute datasets and compare them with what is stored.",
    "jobs": "List jobs, their triggers and next fire times.",
    "take-over": "Make a target the owner of tables that another one built.",
    "run": "Run a job once and wait for it.",
}

_ABOUT = """Keeps Delta tables fresh from a folder of Databricks SQL and bundle files.

To begin: freshness init demo, then freshness dev --project demo.

Exit status: 0 done, 1 a refresh, run, test or verification failed, 2 the project or the command
line is wrong."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        collect_seldom()
    _survive_any_terminal()
    try:
        with only_data_on_stdout() if _asks_for(words, "json", "csv") else nullcontext():
            _application(words)(args=words, prog_name="freshness")
    except SystemExit as ending:
        if usage_error := getattr(ending.__context__, "format_message", None):
            _report_as_json(usage_error(), words)
        return ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except FreshnessError as error:
        return _report(error, words)
    except Exception as error:
        if os.environ.get("FRESHNESS_DEBUG"):
            raise
        return _report(_unexpected(error), words)
    return 0


def _application(words: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback(help=_ABOUT)(_root)
    for name, summary in COMMANDS.items():
        chosen = bool(words) and words[0] == name
        module = f"{__package__}.{name.replace('-', '_')}"
        function = import_module(module).command if chosen else lambda: None
        # SQL may well start with a `-- comment`, which is no option.
        settings = {"ignore_unknown_options": name == "sql"}
        application.command(name, short_help=summary, context_settings=settings)(function)
    return application


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("freshness-assets"))
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Print the version."
    ),
) -> None:
    pass


def _survive_any_terminal() -> None:
    """A character that the terminal's encoding lacks is escaped, and does not end the command."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _unexpected(error: Exception) -> FreshnessError:
    if isinstance(error, OSError) and error.strerror:
        return FreshnessError(f"{error.strerror}: {error.filename}".removesuffix(": None"))
    if isinstance(error, RecursionError):
        return DefinitionError("The input is nested too deeply.\nSplit it into several views.")
    return FreshnessError(
        f"Unexpected {type(error).__name__}: {error}\n"
        "This is a bug. Set FRESHNESS_DEBUG=1 to see where it happened."
    )


def _report(error: FreshnessError, words: Sequence[str]) -> int:
    tell(f"error: {error}")
    _report_as_json(str(error), words)
    return error.exit_status


def _report_as_json(message: str, words: Sequence[str]) -> None:
    if _asks_for(words, "json"):
        print_json({"error": message})


def _asks_for(words: Sequence[str], *formats: str) -> bool:
    given = {*words, *(f"{option}={value}" for option, value in pairwise(words))}
    return "--json" in given or any(f"--format={name}" in given for name in formats)
