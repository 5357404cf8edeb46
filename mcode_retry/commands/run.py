"""`run`: patches if need be, then becomes mcode."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from hooks.watch import has_changed
from mcode_retry import state as stored
from mcode_retry import sudo
from patcher import installs, profiles
from patcher.errors import Code, Failure, file_errors


def run(arguments: list[str], say: Callable[[str], None]) -> NoReturn:
    command = installs.command()
    if command is None:
        raise Failure(
            Code.MCODE_NOT_FOUND, "There is no `mcode` on PATH.", "Install it, or put its folder on PATH."
        )
    environment = dict(os.environ)
    try:
        with sudo.as_invoking_user():
            problem = _patch_if_needed(command, say)
    except Exception as error:  # no fault of ours may keep mcode from starting
        problem = str(error)
    if problem:
        say(f"mcode-retry: starting mcode without the patch. {problem}")
    with file_errors(command):
        if sys.platform == "win32":
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            sys.exit(subprocess.call([command, *arguments], env=environment))
        # Python ignores these, and a program inherits that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(command, [str(command), *arguments], environment)


def _patch_if_needed(command: Path, say: Callable[[str], None]) -> str | None:
    """Returns why mcode stays stock, if it does."""
    state, package = stored.load(), installs.package_of(command)
    if state.unpatched or state.declines(package):
        return "It was unpatched; `mcode-retry patch` turns it on again."
    in_use = (each for each in state.installs.values() if each.active)
    record = state.installs.get(str(package)) if package else next(in_use, None)
    has_new_profile = state.hooks and state.profiles and str(profiles.in_use()) not in state.profiles
    if record and record.covered and not has_new_profile and not has_changed(record.stamps | state.pointers):
        if record.refusal is None:
            return None
        if time.time() < record.retry_at:
            return f"{record.refusal['message']} {record.refusal['recovery']}"

    from mcode_retry.commands.patch import Request, patch

    # A version manager's shim does not tell its target, so then every install is patched.
    result = patch(Request(path=command if package else None, by_hand=False, progress=say))
    problem = next((seen.problem for seen in result.installs if seen.problem and result.error), None)
    if result.error and not problem:
        say(f"mcode-retry: {result.error.message} {result.error.recovery}")
    return f"{problem.message} {problem.recovery}" if problem else None
