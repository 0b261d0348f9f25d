"""Which files COPY INTO has loaded into a table.

They are in a ledger like a stream's. The commit that adds their rows names it by a token, so the
two cannot disagree.
"""

import json
import secrets
from collections.abc import Collection
from dataclasses import replace

from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.ledger import Ledger, LedgerLost
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.storage.location import Location
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import PRIVATE_FOLDER

_APP_ID = "freshness-assets.copy-into"
_NOTHING_LOADED = 0
_FOLDER = f"{PRIVATE_FOLDER}/copy-into"


def copied_files(settings: Settings, table: Snapshot) -> Ledger:
    folder = table.location / _FOLDER
    token = table.transactions.get(_APP_ID, _NOTHING_LOADED)
    if token == _NOTHING_LOADED:
        return Ledger(settings, folder)
    index = folder / f"{token}.json"
    try:
        return Ledger(settings, folder, tuple(map(tuple, json.loads(index.read()))))
    except (FileNotFoundError, ValueError) as error:
        raise LedgerLost(
            f"{index}, which lists the files already loaded, is missing or damaged.\n"
            "Restore it, or start again with CREATE OR REPLACE TABLE."
        ) from error


def noting(ledger: Ledger, files: Collection[LandedFile]) -> dict[str, int]:
    """Write the ledger with these files added. It counts once a commit has these transactions."""
    from freshness_assets.ingest.revisions import entries_of

    return _indexed(ledger.adding(entries_of(files)))


def cloned_history(settings: Settings, source: Snapshot, clone: Location) -> dict[str, int]:
    """Give a deep clone its source's ledger. It counts once a commit has these transactions."""
    ledger, folder = copied_files(settings, source), clone / _FOLDER
    for segment, _ in ledger.segments:
        (folder / segment).write((ledger.folder / segment).read())
    return _indexed(replace(ledger, folder=folder)) if ledger.segments else {}


def keeping_in_step(base: Snapshot | None, transaction: Transaction) -> Transaction:
    """A replaced table forgets its files, and a restored one those that came later."""
    earlier = transaction.restores
    if not (base and _APP_ID in base.transactions and (earlier or transaction.replaces_table)):
        return transaction
    kept = earlier.transactions if earlier and earlier.id == base.id else {}
    token = kept.get(_APP_ID, _NOTHING_LOADED)
    return replace(transaction, transactions={_APP_ID: token, **transaction.transactions})


def _indexed(ledger: Ledger) -> dict[str, int]:
    token = secrets.randbits(62) + 1
    (ledger.folder / f"{token}.json").write(json.dumps(ledger.segments).encode())
    return {_APP_ID: token}
