"""The one result of `patch`, `patch --check`, `unpatch` and `status`."""

from dataclasses import dataclass, field
from pathlib import Path

from mcode_retry import sessions, survey
from mcode_retry import state as stored
from mcode_retry.journal import Wait
from mcode_retry.plugin import INSTALLED, Plugin
from mcode_retry.processes import Process
from mcode_retry.survey import Seen
from patcher import installs
from patcher.bundle import State
from patcher.errors import Failure
from patcher.policy import Policy

CURRENT, STALE, UNPATCHED, UNKNOWN = "current", "stale", "unpatched", "unknown"


@dataclass(frozen=True)
class Running:
    pid: int
    started_at: float
    folder: Path | None
    install: Path | None
    code: str
    kind: str | None
    in_turn: bool | None
    session: str | None
    restart: str | None
    concerns_us: bool = field(repr=False)


@dataclass(frozen=True)
class Report:
    command: str
    ok: bool
    installs: list[Seen]
    policy: Policy | None
    hooks: list[Plugin]
    processes: list[Running]
    covers_updates: bool
    waits: list[Wait] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: Failure | None = None
    dry_run: bool = False


def running(processes: list[Process], everything: list[Seen], only: Path | None) -> list[Running]:
    """With `only`, leaves out the processes that are known to run another install."""
    by_path, rows = {seen.path: seen for seen in everything}, []
    for process in processes:
        packages = process.possible_packages(list(by_path))
        if only and process.addon and only not in packages:
            continue
        verdicts = {_code(process, package, by_path.get(package)) for package in packages}
        activity = sessions.of(process)
        rows.append(
            Running(
                pid=process.pid,
                started_at=process.started_at,
                folder=process.folder,
                install=packages[0] if len(packages) == 1 else None,
                code=STALE if process.addon_deleted else verdicts.pop() if len(verdicts) == 1 else UNKNOWN,
                kind=activity.kind,
                in_turn=activity.in_turn,
                session=activity.session,
                restart=activity.restart,
                concerns_us=process.ours or any(package in by_path for package in packages),
            )
        )
    return rows


def _code(process: Process, package: Path, seen: Seen | None) -> str:
    if installs.version_of(package) is None or installs.is_superseded(package):
        return STALE
    # Another user's install is looked at only here.
    seen = seen or survey.inspect(installs.Install(package, "other", None, False), stored.State())
    if seen.replaced_at is None:
        return UNKNOWN
    if process.started_at < seen.replaced_at:
        return STALE
    return CURRENT if seen.state == State.PATCHED else UNPATCHED


def covers_updates(plugins: list[Plugin], shown: list[Seen], state: stored.State) -> bool:
    in_use = [seen for seen in shown if seen.active] or shown
    reachable = any(state.covers(seen.path) and seen.is_the_user_s for seen in in_use)
    return reachable and any(each.state == INSTALLED for each in plugins)


def to_restart(processes: list[Running]) -> list[Running]:
    return [process for process in processes if process.code != CURRENT and process.concerns_us]
