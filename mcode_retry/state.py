"""What is remembered between runs: the user's choices, and notes on each install for hooks/watch.py."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from patcher import files, installs, leftovers
from patcher.errors import Code, Failure, file_errors
from patcher.policy import Policy

FORMAT = 1
LOCK_SECONDS = 600


@dataclass(frozen=True)
class Record:
    version: str | None
    active: bool
    covered: bool
    continues: bool
    """Whether this release can use tools after a Stop hook has blocked."""
    stamps: dict[str, str]
    engine: str | None
    stock_sha256: str | None
    patched_since: float | None
    policy: Policy | None
    """None unless the patch is whole and current."""
    survives_sleep: bool
    refusal: dict[str, Any] | None
    """Why it could not be patched. Until `retry_at`, only a `patch` by hand tries again."""
    retry_at: float


@dataclass
class State:
    policy: Policy | None = None
    hooks: bool = True
    everywhere: bool = False
    named: list[str] = field(default_factory=list)
    declined: list[str] = field(default_factory=list)
    """Like `named`, these are not resolved, so that each goes on naming its install after an update."""
    unpatched: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    """Those that move installs. mcode hides them from its hooks."""
    profiles: list[str] = field(default_factory=list)
    installs: dict[str, Record] = field(default_factory=dict)
    pointers: dict[str, str] = field(default_factory=dict)

    def named_packages(self) -> list[Path]:
        return [package for name in self.named if (package := installs.package_of(Path(name)))]

    def declines(self, package: Path | None) -> bool:
        return package is not None and any(names(each, package) for each in self.declined)

    def covers(self, package: Path) -> bool:
        """Whether this install is to stay patched."""
        return not self.declines(package) and (self.everywhere or package in self.named_packages())


def names(name: str, package: Path) -> bool:
    return installs.package_of(Path(name)) == package or installs.lasting_name(package, package) == name


def path() -> Path:
    return files.state_folder() / "state.json"


def load() -> State:
    """A damaged file counts as none: all but the user's choices can be read from the installs again."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        fields = json.loads(path().read_bytes())
        if fields.pop("format") > FORMAT:
            raise Failure(Code.NEWER_FORMAT, f"A newer mcode-retry wrote {path()}.", "Upgrade mcode-retry.")
        if fields.pop("digest") == _digest(fields):
            fields["installs"] = {
                name: Record(**_with_policy(each)) for name, each in fields["installs"].items()
            }
            return State(**_with_policy(fields))
    return State()


def save(state: State) -> None:
    if state != load():
        fields = asdict(state)
        with file_errors(path()):
            files.write_new(
                path(), json.dumps({"format": FORMAT, "digest": _digest(fields), **fields}, indent=1).encode()
            )


@contextmanager
def locked(progress: Callable[[str], None], dry_run: bool = False) -> Iterator[State]:
    """Keeps other runs out, and yields the state as they left it."""
    with ExitStack() as stack:
        if not dry_run:
            _lock(stack, progress)
        yield load()


def _lock(stack: ExitStack, progress: Callable[[str], None]) -> None:
    from filelock import FileLock, Timeout

    lock_path = files.state_folder() / "lock"
    with file_errors(lock_path.parent):
        files.make_folder(lock_path.parent)
        lock = FileLock(lock_path)
        try:
            stack.enter_context(lock.acquire(timeout=0))
        except Timeout:
            progress("Waiting for another mcode-retry to finish ...")
            try:
                stack.enter_context(lock.acquire(timeout=LOCK_SECONDS))
            except Timeout:
                message = f"Another mcode-retry has held {lock_path} for ten minutes."
                raise Failure(Code.BUSY, message, "End that process, and try again.") from None
        # What a killed run has left.
        files.temporary_for(path()).unlink(missing_ok=True)
        leftovers.clear()
        if os.path.exists(lock_path):
            files.give_owner_of(lock_path.parent, lock_path)


def _with_policy(fields: dict[str, Any]) -> dict[str, Any]:
    policy = fields["policy"]
    return fields | {"policy": policy and Policy(policy["budget_seconds"], tuple(policy["skip"]))}


def _digest(fields: dict[str, Any]) -> str:
    return sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]
