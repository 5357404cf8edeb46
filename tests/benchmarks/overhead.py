"""What the patch costs a call that succeeds, and the memory of a six-hour wait."""

import statistics
import time

import psutil

from tests.benchmarks.measure import print_table
from tests.support import downloads
from tests.support.mock import DONE, UNAVAILABLE, Say
from tests.support.world import World, finish

ROUNDS = 15


def timed_turn(world):
    """Milliseconds from the start to the request, and from the request to the first text on stdout."""
    asked = []
    world.provider.follow(lambda request: asked.append(time.perf_counter()) or Say(DONE))
    began = time.perf_counter()
    turn = world.start_turn("--output-format", "stream-json")
    next(line for line in turn.stdout if DONE in line)
    answered = time.perf_counter()
    assert finish(turn).returncode == 0
    return (asked[0] - began) * 1000, (answered - asked[0]) * 1000


def spread(values):
    low, middle, high = statistics.quantiles(values)
    return f"{middle:.0f} ({low:.0f} to {high:.0f})"


def memory_by_hour(world):
    megabytes = {}

    def script(request):
        world.clock.run_at(600)
        hour = int(request.at - world.provider.requests[0].at) // 3600
        megabytes.setdefault(hour, []).append(psutil.Process(turn.pid).memory_info().rss / 2**20)
        return UNAVAILABLE

    world.provider.follow(script)
    turn = world.start_turn(**world.clock.variables())
    finish(turn)
    return [f"{statistics.median(megabytes[hour]):.0f} MB" for hour in range(6)]


def main():
    with World() as stock, World() as patched:
        worlds = {"stock": stock.install(downloads.newest()), "patched": patched.patched(downloads.newest())}
        rounds = [[timed_turn(world) for world in worlds.values()] for _ in range(ROUNDS + 1)][1:]
        rows = [
            [name, *map(spread, zip(*turns, strict=True))]
            for name, turns in zip(worlds, zip(*rounds, strict=True), strict=True)
        ]
        header = ["mcode", "start to request, ms", "request to first text, ms"]
        print_table(f"A turn that succeeds, median and quartiles of {ROUNDS}", header, rows)
        print_table(
            "Memory during a six-hour wait",
            [f"hour {hour + 1}" for hour in range(6)],
            [memory_by_hour(patched)],
        )
