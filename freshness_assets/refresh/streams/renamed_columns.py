"""Which of a source's columns had another name when a stream last read it."""

from collections.abc import Sequence

from freshness_assets.tables.evolution import RESHAPED
from freshness_assets.tables.snapshot import Commit, Snapshot
from freshness_assets.tables.timeline import rewound_since


def renamed_columns(source: Snapshot, version: int, commits: Sequence[Commit]) -> list[str]:
    """The present names of the columns that have another name than at `version`, or such a field.

    `commits` are those since. A column is followed by its name in the files, so that a RESTORE or
    a rewind across a rename counts, and a rename that was taken back does not.
    """
    renames = [commit for commit in commits if commit.operation == "RENAME COLUMN"]
    restores = any(commit.operation == "RESTORE" for commit in commits)
    if not (renames or restores or rewound_since(source, version)):
        return []
    start = source.at(version).layout
    earlier = {place.name: field for field, place in zip(start.schema, start.stored, strict=True)}
    for commit in commits:
        # Without column mapping the files are written again, under the new name.
        if reshaped := commit.info.get(RESHAPED):
            after = {field.name for field in source.at(commit.version).schema}
            for name in (name for name in reshaped if name in earlier and name not in after):
                field = earlier.pop(name)
                if commit in renames:
                    earlier[reshaped[-1]] = field
    with_renamed_field = set()
    for commit in renames:
        before = {field.name: field.type for field in source.at(commit.parent).schema}
        after_it = source.at(commit.version).schema
        with_renamed_field |= {f.name for f in after_it if before.get(f.name, f.type) != f.type}
    return [
        field.name
        for field, place in zip(source.schema, source.layout.stored, strict=True)
        if (old := earlier.get(place.name))
        and (
            old.name.lower() != field.name.lower()
            or (field.name in with_renamed_field and old.type != field.type)
        )
    ]
