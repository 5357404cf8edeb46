"""Notices that an update has wiped the patch, and has it applied again in the background.

All that it knows of the installs is what `mcode-retry patch` noted in its state file.
"""

from __future__ import annotations

import os
import sys
import time

from hooks import advice, fastjson
from hooks.fastjson import as_object, as_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.fastjson import Object

PATCH_MARK = b"/*mcode-retry:"


def stamp(path: str | os.PathLike[str]) -> str:
    """Changes whenever the file is replaced. Not mtime, which npm fixes."""
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"


def has_changed(stamps: Object) -> bool:
    return any(stamp(path) != noted for path, noted in stamps.items())


def handle(payload: Object, state_file: str) -> Object | None:
    state, package = _read(state_file), _running_package()
    if state.get("unpatched"):
        return None
    records = as_object(state.get("installs"))
    covered = {path: record for path, record in records.items() if record["covered"]}
    changed = [path for path, record in covered.items() if has_changed(record["stamps"])]
    is_new = package is not None and package not in records and _is_mcode(package)
    retry_is_due = any(record["refusal"] and time.time() > record["retry_at"] for record in covered.values())
    if changed or is_new or retry_is_due or has_changed(as_object(state.get("pointers"))):
        _patch_in_background(package)
    if payload.get("hook_event_name") != "SessionStart":
        return None
    resume = f"Quit, then resume: mcode --session {advice.name(as_text(payload.get('session_id')))}"
    # Old releases don't tell which install runs them.
    in_use = [path for path, record in covered.items() if record["active"]]
    for path in [package] if package else changed or in_use:
        if path in changed or (is_new and (state.get("everywhere", True) or changed)):
            if not _is_patched(path):
                return _line(f"mcode was updated and is being patched again. {resume}")
        elif record := covered.get(path):
            if record["refusal"] and not record["engine"]:
                code = advice.name(record["refusal"]["code"])
                return _line(f"this release could not be patched ({code}). See: mcode-retry status")
            if package and _mcode_started_before(record["patched_since"] or 0):
                return _line(f"mcode was patched after it started. {resume}")
    return None


def can_continue_turn(state_file: str) -> bool:
    """Whether the running release can use tools after a Stop hook has blocked."""
    records = as_object(_read(state_file).get("installs"))
    likely = [
        records.get(_running_package() or ""),
        *sorted(records.values(), key=lambda each: not each["active"]),
    ]
    return next((bool(record["continues"]) for record in likely if record), True)


def _line(text: str) -> Object:
    return {"systemMessage": f"mcode-retry: this mcode session runs stock code; {text}"}


def _read(state_file: str) -> Object:
    try:
        with open(state_file, "rb") as file:
            return as_object(fastjson.parse(file.read()))
    except OSError:
        return {}


def _running_package() -> str | None:
    package, name = os.path.split(os.environ.get("PATH", "").partition(os.pathsep)[0])
    return os.path.realpath(package) if name == "internal-bin" else None


def _is_mcode(package: str) -> bool:
    return _read(os.path.join(package, "package.json")).get("name") == "@minimax-ai/code"


def _mcode_started_before(moment: float) -> bool:
    """Only Linux tells this without a library."""
    pid = str(os.getppid())
    try:
        for _generation in range(2):  # a shell may stand between
            with open(f"/proc/{pid}/stat", errors="replace") as file:
                name, _, rest = file.read().rpartition(")")
            _, pid, *fields = rest.split()
            if "(minimax-" in name:
                age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[17]) / os.sysconf("SC_CLK_TCK")
                return time.time() - age < moment - 0.02
    except OSError:
        pass
    return False


def _is_patched(package: str) -> bool:
    from pathlib import Path

    scripts = [*Path(package).glob("*.js"), *Path(package).glob("chunks/*.js")]
    return any(PATCH_MARK in script.read_bytes() for script in scripts)


def _patch_in_background(package: str | None) -> None:
    import subprocess

    subprocess.Popen(
        # -P, so that no module of the user's project can stand in for one of ours.
        [sys.executable, "-P", "-m", "mcode_retry", "repatch", *filter(None, [package])],
        cwd=os.path.expanduser("~"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
