"""Unpacks bzip2 or xz data of several streams, as parallel compressors and appends make it.

Python's own readers take a later stream that is damaged for the end of the file.
"""

import bz2
import io
import lzma
from collections.abc import Callable
from typing import IO, Any

Decompressor = bz2.BZ2Decompressor | lzma.LZMADecompressor

_BLOCK_BYTES = 1 << 16


class JoinedStreams(io.RawIOBase):
    def __init__(self, packed: IO[bytes], new_stream: Callable[[], Decompressor]) -> None:
        self._packed, self._new_stream, self._stream = packed, new_stream, new_stream()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            block = b""
            if self._stream.eof:
                if not (block := self._after_padding(self._stream.unused_data)):
                    return 0
                self._stream = self._new_stream()
            elif self._stream.needs_input and not (block := self._packed.read(_BLOCK_BYTES)):
                raise EOFError
            if content := self._stream.decompress(block, len(buffer)):
                buffer[: len(content)] = content
                return len(content)

    def _after_padding(self, block: bytes) -> bytes:
        while not block.lstrip(b"\0"):
            if not (block := self._packed.read(_BLOCK_BYTES)):
                break
        return block.lstrip(b"\0")
