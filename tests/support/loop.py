"""Runs the wait loop in a hand-written engine, on a virtual clock."""

import json
import os
import subprocess
from types import SimpleNamespace

from patcher import spans
from patcher.policy import Policy
from tests.support import downloads
from tests.support.world import FIXTURES

HOUR = 3600


def drive(folder, scenarios, policy=None, argv=()):
    engine = folder / "engine.mjs"
    engine.write_bytes(spans.insert((FIXTURES / "bundles/engine.mjs").read_bytes(), policy or Policy()))
    done = subprocess.run(
        [downloads.node(), "--expose-gc", "--no-warnings", FIXTURES / "bundles/drive.mjs", engine, *argv],
        input=json.dumps(scenarios),
        env={"HOME": str(folder), "USERPROFILE": str(folder), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    defaults = {"thrown": None, "errorMessage": None, "stopReason": None, "stderr": done.stderr}
    return [SimpleNamespace(**defaults | seen) for seen in json.loads(done.stdout)]


def failing(error, status=None, **more):
    if "count" not in more:
        more.setdefault("until", 1000 * HOUR)
    return {"error": error, "status": status, **more}


def ours(seen):
    return [event for event in seen.observed if not event.get("stock")]
