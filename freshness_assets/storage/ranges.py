"""A remote file read by byte ranges."""

import io
import os
from typing import Any

from freshness_assets.storage.location import Location

# Below this size, one request for the whole file is quicker than several for its parts.
_SMALL_FILE = 1 << 20


class RangeReader(io.RawIOBase):
    def __init__(self, location: Location, size: int | None = None) -> None:
        if size is None:
            entry = location.stat()
            if entry is None:
                raise FileNotFoundError(location.url)
            size = entry.size
        self.size = size
        self._location = location
        self._position = 0
        self._whole: bytes | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}[whence]
        self._position = origin + offset
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        left = self.size - start
        length = left if size is None or size < 0 else min(size, left)
        if length <= 0:
            return b""
        if self.size > _SMALL_FILE:
            content = self._location.read_range(start, length)
        else:
            self._whole = self._whole or self._location.read()
            content = self._whole[start : start + length]
        self._position += len(content)
        return content

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        content = self.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)
