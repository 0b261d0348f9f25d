"""Why a dataset waits and until when, as observations that its own page shows."""

import re
import zlib
from typing import TYPE_CHECKING

import dagster as dg

from freshness_assets.definitions.names import TableName
from freshness_assets.scheduling.decision import Wait

if TYPE_CHECKING:
    from freshness_assets.status.overview import Overview


def wait_marks(survey: "Overview") -> dict[TableName, str]:
    """For each dataset that waits, a text that more commits of a busy source leave the same."""
    marks = {}
    for name, outlook in survey.outlooks.items():
        if outlook.oldest is not None and not outlook.fire and isinstance(outlook.decision, Wait):
            words = f"{re.sub(r'[0-9]+', '', outlook.decision.reason)} {outlook.decision.until}"
            marks[name] = f"{zlib.crc32(words.encode()):x}"
    return marks


def wait_observation(survey: "Overview", name: TableName, key: dg.AssetKey) -> dg.AssetObservation:
    """In the words of `freshness status`."""
    status = survey.status(name)
    words = f"{status.state}: {status.waiting_for}" if status.waiting_for else status.state
    if missing := sorted(set(survey.facts[name].missing).intersection(survey.graph.sources)):
        from freshness_assets.loading.source_warnings import missing_sources

        problems = list(missing_sources(survey.graph, missing))
        file = survey.graph.datasets[name].origin.file
        own = [p for p in problems if p.origin and p.origin.file == file]
        words = f"{status.state}: " + "\n".join(map(str, own or problems))
    metadata = {"status": dg.MetadataValue.text(words)}
    return dg.AssetObservation(key, words, metadata=metadata)
