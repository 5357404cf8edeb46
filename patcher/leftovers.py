"""Removes the sandboxes of self-tests that were killed."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

PREFIX = "mcode-retry-test-"


def clear() -> None:
    with suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}[0-9]*-*"):
            pid = folder.name.removeprefix(PREFIX).partition("-")[0]
            if pid.isdigit() and not psutil.pid_exists(int(pid)):
                shutil.rmtree(folder, ignore_errors=True)
