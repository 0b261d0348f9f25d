"""What a user's code raised, told with its own lines of the traceback."""

import traceback
from pathlib import Path

from freshness_assets.dataframes.origins import is_users, location
from freshness_assets.problems import FreshnessError, Problem

_MOST_LINES = 8


def failure(error: BaseException, root: Path) -> Problem:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    places = [location((frame.filename, frame.lineno or 1), root) for frame in frames]
    lines = [
        f"{place}, in {frame.name}: {frame.line}"
        for place, frame in zip(places, frames, strict=True)
    ]
    origin = places[-1] if places else None
    if isinstance(error, FreshnessError):
        return Problem(error.problem.message, error.problem.origin or origin)
    if isinstance(error, SyntaxError) and error.filename and is_users(error.filename):
        origin, cause = location((error.filename, error.lineno or 1), root), error.msg
    elif isinstance(error, SystemExit):
        cause = f"the code exits with {error.code!r}."
    else:
        cause = str(error)
    message = "\n".join([f"{type(error).__name__}: {cause}", *lines[-_MOST_LINES:]])
    return Problem(message, origin)
