"""mcode's clock under libfaketime, and the mock's matching view of it."""

import time

from tests.support import downloads


class Clock:
    def __init__(self, file):
        self.file, self.speed = file, 1
        self.elapsed, self.changed_at = 0.0, time.monotonic()

    def now(self):
        return self.elapsed + (time.monotonic() - self.changed_at) * self.speed

    def variables(self, for_jumps=False):
        self._write("+0 x1")
        return {
            "LD_PRELOAD": str(downloads.faketime()),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_NO_CACHE": "1",
            # A sleeping machine's timers stand still. A change of speed must not make the time jump.
            "FAKETIME_DONT_FAKE_MONOTONIC" if for_jumps else "FAKETIME_XRESET": "1",
        }

    def run_at(self, speed):
        if speed != self.speed:
            self.elapsed, self.changed_at, self.speed = self.now(), time.monotonic(), speed
            self._write(f"+0 x{speed}")

    def jump(self, seconds):
        """What a process sees of a machine's sleep. Not to be mixed with `run_at`."""
        self.elapsed += seconds
        self._write(f"+{self.elapsed:.0f} x1")

    def _write(self, text):
        new = self.file.with_suffix(".new")
        new.write_text(text)
        new.replace(self.file)
