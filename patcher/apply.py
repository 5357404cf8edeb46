"""Puts the patch into one install, or takes it out. The caller holds the lock."""

import os
import zlib
from collections.abc import Callable
from pathlib import Path

from patcher import backups, bundle, files, spans
from patcher.bundle import State
from patcher.errors import Code, Failure, file_errors
from patcher.policy import Policy

Verify = Callable[[Path, bytes], None]
"""Given the engine's path and its new content, raises unless mcode works on that."""


def patch(package: Path, policy: Policy, verify: Verify | None, dry_run: bool = False) -> None:
    found, content = bundle.read(package)
    if found.state == State.DAMAGED:
        raise bundle.damage(found)
    patched = spans.insert(content, policy)
    if patched == content:
        return
    require_writable(found.path)
    if not dry_run:
        backups.save(spans.remove(content))
        try:
            if verify:
                verify(found.path, patched)
        finally:
            # An update during the self-test makes its verdict meaningless, either way.
            _require_unchanged(found.path, content)
        _swap(found.path, content, patched)


def unpatch(package: Path, known: bundle.Known | None, dry_run: bool = False) -> None:
    found, content = bundle.read(package, known)
    if found.state == State.STOCK:
        return
    damaged = found.state == State.DAMAGED
    stock = backups.load(found.stock_sha256 or "") if damaged else spans.remove(content)
    if stock is None:
        message = f"{found.path} is damaged, and its backup is gone or damaged too."
        raise Failure(Code.BACKUP_UNUSABLE, message, bundle.REINSTALL, {"path": str(found.path)})
    require_writable(found.path)
    if not dry_run:
        if damaged:
            # The damage may be someone's own edit.
            with file_errors(damaged_copy(found.path)):
                files.write_new(damaged_copy(found.path), content)
        _swap(found.path, content, stock)


def renew_backup(package: Path, stock_sha256: str) -> None:
    if not backups.path_of(stock_sha256).exists():
        found, content = bundle.read(package)
        if found.state != State.DAMAGED:
            backups.save(spans.remove(content))


def damaged_copy(engine: Path) -> Path:
    # Two installs of one release have engines of one name.
    return files.state_folder() / "damaged" / f"{zlib.crc32(bytes(engine)):08x}-{engine.name}"


def clear_leftovers(engine: Path) -> None:
    leftover = files.temporary_for(engine)
    with file_errors(leftover):
        if leftover.exists():
            leftover.unlink()


def require_writable(engine: Path) -> None:
    # Said before the self-test, to spare the user the wait.
    with file_errors(engine.parent):
        if not os.access(engine.parent, os.W_OK):
            raise PermissionError(13, "It is read-only")


def _require_unchanged(engine: Path, content: bytes) -> None:
    with file_errors(engine):
        if not engine.exists() or not _holds(engine, content):
            message = f"{engine} changed while we worked on it, most likely by an update."
            raise Failure(Code.INSTALL_CHANGED, message, "Run the command again.")


def _swap(engine: Path, old: bytes, new: bytes) -> None:
    with file_errors(engine):
        try:
            files.replace(engine, new, lambda: _require_unchanged(engine, old))
        except FileNotFoundError:
            _require_unchanged(engine, old)
            raise
    _require_unchanged(engine, new)


def _holds(path: Path, content: bytes) -> bool:
    # In blocks, so as not to hold one more copy of a 22 MB file.
    with path.open("rb") as file:
        offset = 0
        while block := file.read(1 << 20):
            if not content.startswith(block, offset):
                return False
            offset += len(block)
    return offset == len(content)
