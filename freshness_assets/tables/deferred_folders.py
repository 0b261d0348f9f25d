"""The folders of the targets that one defers to, which it reads and never changes."""

from freshness_assets.definitions.settings import Settings
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import ICEBERG_SCHEME, locate, resolve, warehouse_location
from freshness_assets.tables.ownership import OtherTarget, is_within


class DeferredFolders:
    """Their warehouses, volumes and `tables`, but for the folders that this target has in them."""

    def __init__(self, settings: Settings) -> None:
        self._target = settings.target
        self._theirs = [
            (other.target, folder)
            for other in settings.deferred_chain
            for folder in (*_main_folders(other), *_placed_tables(other))
        ]
        state = locate(str(settings.state_folder.absolute()))
        self._own = (*_main_folders(settings), state) if self._theirs else ()

    def owner(self, location: Location) -> str | None:
        """The target whose files would change if `location` were written or deleted."""
        own = [folder for folder in self._own if is_within(location, folder)]
        for target, theirs in self._theirs:
            is_inside = is_within(location, theirs) and all(is_within(theirs, f) for f in own)
            if is_inside or is_within(theirs, location):
                return target
        return None

    def require_outside(self, location: Location, written: str) -> None:
        """Call it before `location` is changed. `written` is the user's name for it."""
        if owner := self.owner(location):
            raise OtherTarget(
                f'{written} is at {location}, among the files of "{owner}", which '
                f'"{self._target}" only reads.\nGive "{self._target}" its own place for it in '
                "freshness.yml, under `tables`, `locations` or `volumes`."
            )


def _main_folders(settings: Settings) -> tuple[Location, Location]:
    return warehouse_location(settings), resolve(settings, "/Volumes")


def _placed_tables(settings: Settings) -> list[Location]:
    addresses = (at for at in settings.tables.values() if not at.startswith(ICEBERG_SCHEME))
    return [resolve(settings, address) for address in addresses]
