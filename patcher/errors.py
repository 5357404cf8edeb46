"""The one exception type, and its stable codes. docs/errors.md explains each."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class Code(StrEnum):
    MCODE_NOT_FOUND = "MCODE_NOT_FOUND"
    NODE_NOT_FOUND = "NODE_NOT_FOUND"
    UNPATCHABLE = "UNPATCHABLE"
    SEAM_NOT_FOUND = "SEAM_NOT_FOUND"
    SEAM_AMBIGUOUS = "SEAM_AMBIGUOUS"
    FOREIGN_PATCH = "FOREIGN_PATCH"
    BUNDLE_DAMAGED = "BUNDLE_DAMAGED"
    BACKUP_UNUSABLE = "BACKUP_UNUSABLE"
    NEWER_FORMAT = "NEWER_FORMAT"
    INSTALL_CHANGED = "INSTALL_CHANGED"
    SELF_TEST_FAILED = "SELF_TEST_FAILED"
    MCODE_BROKEN = "MCODE_BROKEN"
    PLUGIN_NOT_LOADED = "PLUGIN_NOT_LOADED"
    READ_ONLY = "READ_ONLY"
    DISK_FULL = "DISK_FULL"
    IO_ERROR = "IO_ERROR"
    BUSY = "BUSY"
    USAGE = "USAGE"


@dataclass(eq=False)
class Failure(Exception):
    code: Code
    message: str
    recovery: str
    details: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.message


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Turns an operating system error into a Failure that names `path`."""
    try:
        yield
    except OSError as error:
        message, details = f"Can't use {path}: {error.strerror or error}.", {"path": str(path)}
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Failure(Code.DISK_FULL, message, "Free 100 MB there and try again.", details) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            recovery = (
                'Make it writable, or if root owns it: sudo env PATH="$PATH" mcode-retry patch (or unpatch)'
            )
            raise Failure(Code.READ_ONLY, message, recovery, details) from error
        raise Failure(Code.IO_ERROR, message, "Check that path and try again.", details) from error
