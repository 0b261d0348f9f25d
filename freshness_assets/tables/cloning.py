"""Gives a table the files of another in its own folder, so that neither depends on the other."""

import hashlib
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import quote

from freshness_assets.storage.location import Location
from freshness_assets.tables.deletion_vectors import deleted_rows, vector_of, vector_path
from freshness_assets.tables.errors import MissingFile
from freshness_assets.tables.snapshot import DataFile, Snapshot


def cloned_files(source: Snapshot, target: Location, share: bool) -> list[DataFile]:
    """With `share`, hard links take the place of copies where they can.

    A file's name depends only on its source, so cloning again copies only what is new.
    """

    def bring(path: str, name: str) -> None:
        if (target / name).stat() is None:
            try:
                source.locate(path).copy_to(target / name, share)
            except FileNotFoundError:
                raise MissingFile.at(source.locate(path)) from None

    files = []
    for file in source.files:
        origin = hashlib.sha256(f"{source.id}/{file.path}".encode()).hexdigest()[:24]
        # Its end tells whether we wrote the file. The limit keeps clones of clones short.
        name = f"clone-{origin}-{PurePosixPath(file.path).name[-64:]}"
        bring(file.path, name)
        vector = file.deletion_vector
        if vector and vector.storage == "p":
            vector = vector_of(deleted_rows(source, file))
        elif vector and (path := vector_path(vector)):
            bring(path, path)
        # With a logged path, a commit that fails leaves the file: a rival may have committed it.
        files.append(replace(file, path=name, deletion_vector=vector, logged_path=quote(name)))
    return files
