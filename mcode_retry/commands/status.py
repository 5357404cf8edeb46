"""`status` and `patch --check`: look, and write nothing."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcode_retry import journal, plugin, report, survey
from mcode_retry import state as stored
from mcode_retry.report import Report
from patcher import installs
from patcher.bundle import State
from patcher.errors import Failure


def status(path: Path | None) -> Report:
    state, only = stored.load(), path and installs.named_by(path)
    found = survey.take(state, only)
    shown = [seen for seen in found.installs if only in (None, seen.path)]
    if not shown:
        raise installs.none_found()
    wants_hooks = state.hooks and any(seen.is_at_least(survey.FIRST_WITH_PLUGINS) for seen in shown)
    plugins = [plugin.inspect(profile) for profile in found.profiles if wants_hooks]
    processes = report.running(found.processes, found.installs, only)
    # One that can't or shouldn't be patched matters only if it is the one in use.
    needed = [seen for seen in shown if only or seen.active or not (seen.problem or seen.left_out)]
    ok = (
        bool(needed)
        and all(seen.state == State.PATCHED for seen in needed)
        and all(each.state == plugin.INSTALLED and not each.settings_problems for each in plugins)
        and not any(process.code == report.STALE and process.concerns_us for process in processes)
    )
    waits = []
    with suppress(Failure):
        waits = [wait for wait in journal.read() if wait.outcome == journal.WAITING]
    policy = next((seen.policy for seen in shown if seen.policy), state.policy)
    covered = report.covers_updates(plugins, shown, state)
    return Report("status", ok, shown, policy, plugins, processes, covered, waits)


def check(path: Path | None) -> Report:
    whole = status(path)
    return replace(whole, command="check", processes=report.to_restart(whole.processes))
