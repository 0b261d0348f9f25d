"""A remote file read by byte ranges."""

from fsspec.spec import AbstractBufferedFile

from freshness_assets.storage.location import Location

# Below this size, one request for the whole file is quicker than several for its parts.
_SMALL_FILE = 1 << 20


class RangeReader(AbstractBufferedFile):
    """obstore's own reader would pass on the store's errors, which can quote credentials."""

    # fsspec would ask a file system for the checksum.
    __hash__ = object.__hash__

    def __init__(self, location: Location, size: int | None = None) -> None:
        if size is None:
            entry = location.stat()
            if entry is None:
                raise FileNotFoundError(location.url)
            size = entry.size
        self._location = location
        cache = "all" if 0 < size <= _SMALL_FILE else "none"
        super().__init__(None, location.url, size=size, cache_type=cache)

    def _fetch_range(self, start: int, end: int) -> bytes:
        return self._location.read_range(start, min(end, self.size) - start)
