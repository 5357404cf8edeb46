"""Seconds from the provider's return to the turn's next request, on real mcode under a fast clock."""

import re
import statistics
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.measure import print_table
from tests.support import downloads
from tests.support.mock import DONE, QUOTA, Say, minimax_error
from tests.support.world import World

OUTAGE_MINUTES = (10, 23, 47, 71, 118, 163, 229, 300)
FAST, SLOW = 400, 20
STOCK_POLICY = rb"maxRetries:\d+,baseDelayMs:\de3,maxDelayMs:3e4,maxRetryElapsedMs:\d+e\d"
EARLIER_POLICY = b"maxRetries:200,baseDelayMs:1500,maxDelayMs:300000,maxRetryElapsedMs:21600000"
ERRORS = {
    "503": lambda left: minimax_error(503, "the upstream is down"),
    "rate limit, named reset": lambda left: minimax_error(
        429, f"rate limit exceeded, try again in {left:.1f}s (1002)"
    ),
    "spent quota": lambda left: QUOTA,
}


def prepare(world, contender):
    world.install(downloads.newest())
    if contender == "ours":
        world.retry("patch", "--no-verify", "--no-hooks")
    elif contender == "earlier policy":
        (path,) = [
            each for each in world.package.glob("chunks/*.js") if re.search(STOCK_POLICY, each.read_bytes())
        ]
        path.write_bytes(re.sub(STOCK_POLICY, EARLIER_POLICY, path.read_bytes()))


def trial(contender, error, minutes):
    """Returns the seconds to resume, or None if the turn died, and the requests."""
    with World() as world:
        prepare(world, contender)

        def script(request):
            left = minutes * 60 - (request.at - world.provider.requests[0].at)
            # At full speed, the few milliseconds that a request takes would count as seconds.
            world.clock.run_at(1 if left <= 0 else SLOW if left < 700 else FAST)
            return ERRORS[error](left) if left > 0 else Say(DONE)

        world.provider.follow(script)
        survived = world.turn(**world.clock.variables()).returncode == 0
        first, *_, last = world.provider.requests * 2
        return (last.at - first.at - minutes * 60 if survived else None), len(world.provider.requests)


def main():
    rows = []
    for error in ERRORS:
        for contender in ("stock", "earlier policy", "ours"):
            with ThreadPoolExecutor(4) as pool:
                trials = [pool.submit(trial, contender, error, minutes) for minutes in OUTAGE_MINUTES]
            delays, requests = zip(*(each.result() for each in trials), strict=True)
            saved = [delay for delay in delays if delay is not None]
            times = [f"{statistics.mean(saved):.1f}", f"{max(saved):.1f}"] if saved else ["-", "-"]
            rows.append([error, contender, f"{len(saved)} of {len(delays)}", *times, sum(requests)])
    header = ["error", "policy", "turns saved", "mean s to resume", "worst s", "requests in all"]
    print_table(f"Outages of {', '.join(map(str, OUTAGE_MINUTES))} minutes", header, rows)
