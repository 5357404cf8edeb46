"""Seconds from the provider's return to the turn's next request, on real mcode under a fast clock."""

import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import quote

from tests.benchmarks.measure import print_table
from tests.support import downloads
from tests.support.mock import CLOCK_HEADER, DONE, QUOTA, UNAVAILABLE, Say, minimax_error
from tests.support.world import World

OUTAGE_MINUTES = (10, 23, 47, 71, 118, 163, 229, 300)
FAST, SLOW = 600, 30
STOCK_POLICY = rb"maxRetries:\d+,baseDelayMs:\de3,maxDelayMs:3e4,maxRetryElapsedMs:\d+e\d"
EARLIER_POLICY = b"maxRetries:200,baseDelayMs:1500,maxDelayMs:300000,maxRetryElapsedMs:21600000"
# Each request carries mcode's own time, since libfaketime drifts from the mock's at each change of speed.
SEND_CLOCK = f"""process.getBuiltinModule("diagnostics_channel").subscribe("undici:request:create",
    ({{ request }}) => request.addHeader("{CLOCK_HEADER}", String(Date.now() / 1000)))"""


def rate_limit(when):
    return minimax_error(429, f"rate limit exceeded, {when} (1002)", "rate_limit_error")


ERRORS = {
    "503": lambda now, back: UNAVAILABLE,
    "429, resets at a date": lambda now, back: rate_limit(
        f"resets at {datetime.fromtimestamp(back, UTC).isoformat()}"
    ),
    "429, try again in N s": lambda now, back: rate_limit(f"try again in {back - now:.1f}s"),
    "spent quota": lambda now, back: QUOTA,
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
            back = world.provider.requests[0].at + minutes * 60
            left = back - request.at
            # At full speed, the few milliseconds that a request takes would count as seconds.
            world.clock.run_at(1 if left <= 0 else SLOW if left < 700 else FAST)
            return ERRORS[error](request.at, back) if left > 0 else Say(DONE)

        world.provider.follow(script)
        preload = f"--import data:text/javascript,{quote(SEND_CLOCK)}"
        survived = world.turn(NODE_OPTIONS=preload, **world.clock.variables()).returncode == 0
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
