"""The bytes of a text file as blocks of UTF-8."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from plantsense.data.limits import MAX_LINE_BYTES
from plantsense.errors import PlantsenseError

BLOCK_BYTES = 4_000_000
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "cp1252", "cp1251", "gb18030", "cp932")
_EXCERPTS = 16


def detect_encoding(path: Path) -> str:
    """chardet's answer for the cells that are not ASCII. Among numbers, they would be too few."""
    with path.open("rb") as file:
        blocks = iter(partial(_whole_lines, file, 250_000), b"")
        block = next((block for block in blocks if not block.isascii()), b"")
    if not block:
        return "utf-8"
    import chardet  # Its import takes longer than reading a small file.

    lines = islice((line for line in block.splitlines() if not line.isascii()), 500)
    cells = dict.fromkeys(re.split(rb"[,;\t]", b",".join(lines)))
    sample = b" ".join(cell for cell in cells if not cell.isascii())
    found = chardet.detect(sample, include_encodings=_ENCODINGS)
    # A lone sign such as ³ gives it nothing to go by.
    return (
        found["encoding"] if found["encoding"] and found["confidence"] > 0.005 else "Windows-1252"
    )


def utf8_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """Whole lines. The first block is small, because it also serves as a sample."""
    size = BLOCK_BYTES // 16
    with _open_as_utf8(path, encoding) as file:
        while block := _whole_lines(file, size):
            # A quoted cell may hold line breaks.
            is_in_quotes = b'"' in block and block.count(b'"') % 2
            for line in islice(iter(file.readline, b""), 50 if is_in_quotes else 0):
                block += line
                if line.count(b'"') % 2:
                    break
            if len(block) - block.rfind(b"\n", 0, -1) > MAX_LINE_BYTES:
                raise PlantsenseError(f"It has a line of over {MAX_LINE_BYTES:,} bytes.")
            yield block
            wanted = max(path.stat().st_size // 24, 2000 * block.find(b"\n"))
            size = min(max(wanted, BLOCK_BYTES), 8 * BLOCK_BYTES)


def utf8_excerpts(path: Path, encoding: str, line_bytes: int) -> list[bytes]:
    """Runs of lines from all along a file that has several blocks. The last run ends the file."""
    total, size = path.stat().st_size, max(4000, 4 * line_bytes)
    starts = range(total - size, BLOCK_BYTES // 16 - size, -max(total // _EXCERPTS, size))
    excerpts = []
    with path.open("rb") as file:
        byte_order_mark = file.read(2)
        for start in reversed(starts):
            file.seek(max(start - start % 2, 0))
            data = io.BytesIO(byte_order_mark + file.read(size + 1))
            lines = io.TextIOWrapper(data, encoding, errors="replace").readlines()
            excerpts.append("".join(lines[1 : None if start == starts[0] else -1]).encode())
    return excerpts


def _open_as_utf8(path: Path, encoding: str) -> io.BufferedReader:
    file = path.open("rb")
    head = file.peek(4096)
    # Decoding also turns a lone carriage return into a line feed.
    if encoding.lower() not in ("utf-8", "utf-8-sig") or re.search(rb"\r[^\n]", head):
        return io.BufferedReader(_Utf8Stream(io.TextIOWrapper(file, encoding)))
    file.seek(len(head) - len(head.removeprefix("\ufeff".encode())))
    return file


def _whole_lines(file: io.BufferedReader, size: int) -> bytes:
    """That many bytes and the rest of the line, where possible without a second copy."""
    if not file.seekable():
        return file.read(size) + file.readline(MAX_LINE_BYTES)
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(MAX_LINE_BYTES))
    file.seek(start)
    return file.read(size)


class _Utf8Stream(io.RawIOBase):
    """A text stream as UTF-8 bytes."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self.text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self.text.read(len(buffer) // 4).removeprefix("\ufeff").encode()
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.text.close()
        super().close()
