"""`log`: the waits on record, and their totals."""

import time
from collections import Counter
from dataclasses import dataclass

from mcode_retry import journal


@dataclass(frozen=True)
class Totals:
    waits: int
    seconds: float
    requests: int
    outcomes: dict[str, int]


@dataclass(frozen=True)
class Log:
    waits: list[journal.Wait]
    totals: Totals
    ok: bool = True


def log(since_seconds: int | None) -> Log:
    earliest = time.time() - since_seconds if since_seconds else 0
    waits = [wait for wait in journal.read() if wait.started_at + (wait.seconds or 0) >= earliest]
    outcomes = dict(Counter(wait.outcome for wait in waits).most_common())
    seconds, requests = sum(wait.seconds or 0 for wait in waits), sum(wait.requests for wait in waits)
    return Log(waits, Totals(len(waits), seconds, requests, outcomes))
