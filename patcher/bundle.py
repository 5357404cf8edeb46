"""Reads the state of the one file of an mcode package that holds its retry engine."""

import re
import shlex
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from pathlib import Path

from patcher import spans
from patcher.errors import Code, Failure, file_errors
from patcher.policy import Policy
from patcher.seam import ANCHOR, NEW_RELEASE

REINSTALL = "Reinstall mcode (`mcode update`, or your package manager), then run `mcode-retry patch`."
EARLIER_SCRIPT = re.compile(rb"maxRetries: ?200\b[^{}]{0,200}maxRetryElapsedMs: ?(21600000|216e5)")


class State(StrEnum):
    STOCK = "stock"
    PATCHED = "patched"
    OUTDATED = "outdated"
    DAMAGED = "damaged"


@dataclass(frozen=True)
class Bundle:
    path: Path
    state: State
    stock_sha256: str | None
    policy: Policy | None = None
    survives_sleep: bool = False


@dataclass(frozen=True)
class Known:
    """What an earlier run noted of this release's patched engine, for when damage has wiped our marks."""

    path: Path
    stock_sha256: str


def read(package: Path, known: Known | None = None) -> tuple[Bundle, bytes]:
    path, content = _find_engine(package, known)
    noted_sha256 = known.stock_sha256 if known and known.path == path else None
    try:
        found = spans.find(content)
    except spans.DamagedSpan:
        if spans.is_newer_format(content):
            message = f"{path} was patched by a newer mcode-retry."
            raise Failure(Code.NEWER_FORMAT, message, "Upgrade mcode-retry.") from None
        return Bundle(path, State.DAMAGED, spans.named_stock(content) or noted_sha256), content
    stock_hash = sha256()
    for piece in spans.outside(content, found):
        stock_hash.update(piece)
    if not found and ANCHOR not in content:
        return Bundle(path, State.DAMAGED, noted_sha256), content
    if not found:
        _refuse_earlier_script(path, content)
        return Bundle(path, State.STOCK, stock_hash.hexdigest()), content
    first, names = found[0], {span.name for span in found}
    if first.stock_sha256 != stock_hash.hexdigest():
        return Bundle(path, State.DAMAGED, first.stock_sha256), content
    state = State.PATCHED if "wait" in names and all(span.current for span in found) else State.OUTDATED
    return Bundle(path, state, first.stock_sha256, first.policy, "lease" in names), content


def damage(bundle: Bundle) -> Failure:
    message = f"{bundle.path} was changed or cut short after it was patched."
    recovery = "Run `mcode-retry unpatch` to restore it from the backup, then `mcode-retry patch`."
    return Failure(Code.BUNDLE_DAMAGED, message, recovery, {"path": str(bundle.path)})


def _find_engine(package: Path, known: Known | None) -> tuple[Path, bytes]:
    engines = []
    with file_errors(package):
        for path in [*package.glob("*.js"), *package.glob("chunks/*.js")]:
            content = path.read_bytes()
            if ANCHOR in content or spans.MARK in content:
                engines.append((path, content))
        if not engines and known and known.path.is_file():
            engines.append((known.path, known.path.read_bytes()))
    if not engines:
        message = f"No retry function was found in {package}."
        raise Failure(Code.SEAM_NOT_FOUND, message, f"If mcode itself fails, reinstall it. {NEW_RELEASE}")
    if len(engines) > 1:
        message = f"Both {engines[0][0]} and {engines[1][0].name} hold a retry function."
        raise Failure(Code.SEAM_AMBIGUOUS, message, f"Remove any copy that you made there. {NEW_RELEASE}")
    return engines[0]


def _refuse_earlier_script(path: Path, content: bytes) -> None:
    if EARLIER_SCRIPT.search(content):
        original = Path(f"{path}.orig.bak")
        restore = f"Put its backup back: {shlex.join(['mv', str(original), str(path)])}"
        recovery = f"{restore}, then run `mcode-retry patch`." if original.is_file() else REINSTALL
        message = f"The earlier Node script of mcode-retry-on-error has rewritten {path}."
        raise Failure(Code.FOREIGN_PATCH, message, recovery, {"path": str(path)})
