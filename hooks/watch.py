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
    state = _read(state_file)
    if not (state.get("everywhere") or state.get("named")):
        return None
    package, records = _running_package(), as_object(state.get("installs"))
    covered = {path: record for path, record in records.items() if record["covered"]}
    changed = [path for path, record in covered.items() if has_changed(record["stamps"])]
    is_new = package is not None and package not in records
    retry_is_due = any(record["refusal"] and time.time() > record["retry_at"] for record in covered.values())
    if changed or is_new or retry_is_due or has_changed(as_object(state.get("pointers"))):
        _patch_in_background(package)
    if payload.get("hook_event_name") != "SessionStart":
        return None
    # Old releases don't tell which install runs them.
    suspects = (
        [package] if package else changed or [path for path, record in covered.items() if record["active"]]
    )
    for path in suspects:
        if (path in changed or (is_new and (state.get("everywhere") or changed))) and not _is_patched(path):
            session = advice.name(as_text(payload.get("session_id")))
            return _line(
                f"mcode was updated and is being patched again. To resume: mcode --session {session}"
            )
        if (
            path in covered
            and path not in changed
            and not covered[path]["engine"]
            and (refusal := covered[path]["refusal"])
        ):
            return _line(
                f"this release could not be patched ({advice.name(refusal['code'])}). See: mcode-retry status"
            )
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
