"""What has happened in one session's turn since its first failure.

It is a file that is only appended to, so hooks that run at once need no lock and lose no count.
It holds no tool input or output.
"""

from __future__ import annotations

import os
import time

from hooks import fastjson
from hooks.outcome import OK, PASSING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.fastjson import Object

CONTINUED = "continued"
KEPT_SECONDS = 2 * 86400


def fingerprint(value: object) -> str:
    # Good enough to tell a turn's calls apart, and hashlib is slow to import.
    return f"{int.from_bytes(ascii(value).encode()) % (2**127 - 1):x}"


class Ledger:
    def __init__(self, data_folder: str, payload: Object) -> None:
        session = fastjson.as_text(payload.get("session_id"))
        agent = fastjson.as_text(payload.get("agent_id")) or session
        self.folder = os.path.join(data_folder, "turns")
        self.path = os.path.join(self.folder, f"{fingerprint([session, agent])}.jsonl")
        self.turn = fastjson.as_text(payload.get("turn_id"))

    def read(self) -> list[Object]:
        try:
            with open(self.path, "rb") as file:
                entries = fastjson.as_objects([fastjson.parse(line) for line in file])
        except OSError:
            return []
        return [entry for entry in entries if entry.get("turn") == self.turn]

    def add(self, result: str, **fields: object) -> list[Object]:
        """Returns the entries up to this one."""
        if not os.path.exists(self.path):
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            self.remove_old_files()
        entry = {"turn": self.turn, "result": result, "at": time.time(), "pid": os.getpid(), **fields}
        with open(self.path, "ab", buffering=0) as file:
            # The leading line end keeps a torn line from taking this one with it.
            file.write(f"\n{fastjson.write(entry)}".encode())
        entries = self.read()
        return entries[: entries.index(entry) + 1]

    def clear(self) -> None:
        _remove(self.path)

    def remove_old_files(self) -> None:
        for name in os.listdir(self.folder):
            _remove(os.path.join(self.folder, name), unused_for=KEPT_SECONDS)


def top_level(entries: list[Object]) -> list[Object]:
    return [entry for entry in entries if not entry.get("child") and entry.get("result") != CONTINUED]


def episode(entries: list[Object]) -> list[Object]:
    """The failures that pass, since the last call that succeeded."""
    failures: list[Object] = []
    for entry in top_level(entries):
        if entry.get("result") == OK:
            failures = []
        elif entry.get("result") == PASSING:
            failures.append(entry)
    return failures


def _remove(path: str, unused_for: float | None = None) -> None:
    try:
        if unused_for is None or time.time() - os.stat(path).st_mtime > unused_for:
            os.unlink(path)
    except OSError:
        pass  # another hook was first
