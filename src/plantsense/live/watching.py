"""Noticing that a file has been replaced."""

from pathlib import Path

POLL_SECONDS = 0.5


class FileWatch:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: object = None
        self._reported: object = None

    def has_changed(self) -> bool:
        """True once for each version, the first too, after it has held still between two calls."""
        try:
            found = self._path.stat()
            version: object = found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
        except OSError:
            version = "missing"
        steady, self._seen = version == self._seen, version
        if not steady or version == self._reported:
            return False
        self._reported = version
        return True

    def forget(self) -> None:
        """Report the present version again."""
        self._reported = None
