"""What `freshness dev` tells the processes that it starts."""

import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

_VARIABLE = "FRESHNESS_DEV"
LOCATION_MODULE = "freshness_assets.devserver.code_location"
LOCATION_NAME = "freshness"
HAS_SOCKETS = sys.platform != "win32"


@dataclass(frozen=True)
class DevEnvironment:
    project: str
    home: str
    scratch: str
    """A folder that only this user can open, with a path short enough for sockets."""
    port: int
    target: str | None = None
    warm: bool = True

    @classmethod
    def inherited(cls) -> "DevEnvironment":
        return cls(**json.loads(os.environ[_VARIABLE]))

    @property
    def variables(self) -> dict[str, str]:
        return {
            _VARIABLE: json.dumps(asdict(self)),
            "DAGSTER_HOME": self.home,
            "DAGSTER_DISABLE_TELEMETRY": "1",
            # With it the UI says "local development" and lets errors show their detail.
            "DAGSTER_IS_DEV_CLI": "1",
        }

    @property
    def code_socket(self) -> Path:
        return Path(self.scratch, "code")

    @property
    def pool_socket(self) -> Path:
        return Path(self.scratch, "pool")

    @property
    def ready_file(self) -> Path:
        """It appears once the daemon has created Dagster's databases."""
        return Path(self.scratch, "ready")

    @property
    def settings_backup(self) -> Path:
        return Path(self.scratch, "settings")

    @property
    def workspace_file(self) -> Path:
        return Path(self.scratch, "workspace.yaml")
