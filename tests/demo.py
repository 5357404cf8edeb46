"""One turn dies on a spent quota, and after `mcode-retry patch` the same turn survives."""

import sys
import textwrap

from tests.support import downloads
from tests.support.mock import DONE, Say, quota_for
from tests.support.world import COMMAND, World

OUTAGE_SECONDS = 12


def show(world, name, program, *arguments):
    def quota_returns_soon(request):
        left = OUTAGE_SECONDS - (request.at - world.provider.requests[0].at)
        return quota_for(left) if left > 0 else Say(DONE)

    world.provider.follow(quota_returns_soon)
    print(f"$ {name} {' '.join(arguments)}", flush=True)
    done = world.run(*program, *arguments)
    print(textwrap.indent(f"{done.stderr}{done.stdout}[exit {done.returncode}]\n", "    "), flush=True)
    return done.returncode


with World() as world:
    world.install(downloads.newest())
    print(
        f"Real mcode {downloads.newest()} in a throwaway home. Its provider is a mock, whose quota is spent"
    )
    print(f"for the first {OUTAGE_SECONDS} seconds of each turn.\n")
    endings = [
        show(world, "mcode", world.mcode, "exec", "hello"),
        show(world, "mcode-retry", [COMMAND], "patch"),
        show(world, "mcode", world.mcode, "exec", "hello"),
        show(world, "mcode-retry", [COMMAND], "log"),
    ]
if endings != [4, 0, 0, 0]:
    sys.exit("The demo did not go as it should.")
print("Stock mcode died on the spent quota. Patched mcode waited, and finished the turn.")
