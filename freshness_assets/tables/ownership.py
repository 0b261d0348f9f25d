"""Which target a table belongs to.

The owner is kept as an app transaction, which RESTORE, REPLACE and checkpoints all leave alone.
Its version is that of the commit which named the owner, so the highest is the present one.
"""

import os

from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.tables.snapshot import Snapshot

_APP_PREFIX = "freshness-target:"


class OtherTarget(FreshnessError):
    """The table is another target's, so this one may only read it."""


def owner_of(table: Snapshot) -> str | None:
    named = {version: app for app, version in table.transactions.items() if _is_owner(app)}
    return named[max(named)].removeprefix(_APP_PREFIX) or None if named else None


def owned_by(target: str | None, base: Snapshot | None) -> dict[str, int]:
    """The app transaction that makes `target` the owner, in the commit after `base`."""
    return {_APP_PREFIX + (target or ""): base.version + 1 if base else 0}


def require_owner(table: Snapshot | None, target: str | None) -> None:
    if table is None or (owner := owner_of(table)) in (None, target):
        return
    ours = f'the target "{target}"' if target else "a run without a target"
    option = f" --target {target}" if target else ""
    raise OtherTarget(
        f'{table.name} belongs to the target "{owner}", so {ours} cannot change it.\n'
        f"Pass --target {owner}, or give each target its own `warehouse` under `targets` in "
        f"freshness.yml. To hand it over, run `freshness take-over {table.name}{option}`."
    )


def is_within(inner: Location, outer: Location) -> bool:
    """Whether `inner` is the folder `outer` or lies in it, through any links."""
    below, above = (os.path.realpath(at.url) if at.local else at.url for at in (inner, outer))
    return f"{below}/".startswith(f"{above.removesuffix('/')}/")


def _is_owner(app: str) -> bool:
    return app.startswith(_APP_PREFIX)
