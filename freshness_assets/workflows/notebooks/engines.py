"""Which engine a task's DataFrame runs on, decided from what it reads and never from an error.

A frame that reads a stream, a batch of one, Kafka, or files other than Parquet runs wholly on the
project's engine. So does one that selects `alias.*` after a join by column names, from which Sail
would leave out those columns. Any other runs on Sail.
"""

import re
from collections.abc import Callable
from typing import Any

from pyspark.sql.connect import plan as plans
from pyspark.sql.connect.dataframe import DataFrame

from freshness_assets.compiler import tree
from freshness_assets.dataframes.relations import Lowered
from freshness_assets.dataframes.session import FrameSession

_STAR_OF_A_NAME = re.compile(r"\.\*\W*\Z")
_SESSIONS = ("_session", "_spark", "_client")


class SailRead(Lowered):
    """A source of Sail's. Joined to a stream, it is read by our engine, anew for each batch."""

    def __init__(self, sent: plans.LogicalPlan, lower: Callable[[], tree.Relation]) -> None:
        plans.LogicalPlan.__init__(self, None)
        self._root_plan_id, self._sent, self._lower = sent._plan_id, sent, lower

    @property
    def relation(self) -> tree.Relation:  # type: ignore[override]
        return self._lower()

    def plan(self, session: Any) -> Any:
        return self._sent.plan(session)


def route_frames(ours: Callable[[], FrameSession]) -> None:
    """From now on, a frame of Sail's that takes in one of ours becomes one of ours."""

    def initialise(own: Any, frame: Any, plan: Any, session: Any) -> None:
        plan.runs_on = session if isinstance(session, FrameSession) else session_of(plan)
        if not plan.runs_on and _expands_side_of_join(plan):
            plan.runs_on = ours()
        own(frame, plan, plan.runs_on or session)

    def any_session(own: Any, frame: Any, other: Any) -> Any:
        return other if isinstance(other, DataFrame) else own(frame, other)

    replace_method(DataFrame, "__init__", initialise)
    replace_method(DataFrame, "_check_same_session", any_session)


def on_sail(owner: type, name: str, replacement: Callable[..., Any]) -> None:
    """Replace a method for Sail's objects. The replacement is given the library's own first."""

    def method(own: Any, target: Any, *arguments: Any, **named: Any) -> Any:
        if any(isinstance(vars(target).get(key), FrameSession) for key in _SESSIONS):
            return own(target, *arguments, **named)
        return replacement(own, target, *arguments, **named)

    replace_method(owner, name, method)


def replace_method(owner: type, name: str, replacement: Callable[..., Any]) -> None:
    own = getattr(getattr(owner, name), "own", getattr(owner, name))

    def method(*arguments: Any, **named: Any) -> Any:
        return replacement(own, *arguments, **named)

    vars(method)["own"] = own
    setattr(owner, name, method)


def _expands_side_of_join(plan: Any) -> bool:
    columns = plan._columns if isinstance(plan, plans.Project) else ()
    if not any(_STAR_OF_A_NAME.search(repr(column._expr)) for column in columns):
        return False
    while isinstance(plan._child, plans.Filter | plans.Sort | plans.Limit | plans.WithColumns):
        plan = plan._child
    join = plan._child
    keys = join.on if isinstance(join, plans.Join) else None
    return isinstance(keys[0] if isinstance(keys, list) and keys else keys, str)


def session_of(plan: plans.LogicalPlan) -> FrameSession | None:
    """None if the plan runs on Sail."""
    members = vars(plan)
    if "runs_on" in members:
        return members["runs_on"]
    inputs = (member for member in members.values() if isinstance(member, plans.LogicalPlan))
    return next(filter(None, map(session_of, inputs)), None)
