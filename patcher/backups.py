"""Copies of stock files, named by content hash, so that one can never pass for another release's."""

from hashlib import sha256
from pathlib import Path

from patcher import files
from patcher.errors import file_errors


def path_of(stock_sha256: str) -> Path:
    return files.state_folder() / "backups" / f"{stock_sha256}.js"


def load(stock_sha256: str) -> bytes | None:
    """The stock file, unless its backup is gone or damaged."""
    try:
        content = path_of(stock_sha256).read_bytes()
    except OSError:
        return None
    return content if sha256(content).hexdigest() == stock_sha256 else None


def save(stock: bytes) -> None:
    stock_sha256 = sha256(stock).hexdigest()
    if load(stock_sha256) is None:
        with file_errors(path_of(stock_sha256).parent):
            files.write_new(path_of(stock_sha256), stock)


def prune(needed: set[str]) -> None:
    folder = files.state_folder() / "backups"
    with file_errors(folder):
        for path in folder.glob("*"):
            if path.stem not in needed and path.name.endswith((".js", files.TEMPORARY_SUFFIX)):
                path.unlink()
