import signal

import pytest

from tests.support.world import COMMAND, finish

pytestmark = pytest.mark.linux


def test_it_becomes_mcode(world):
    (world.patched(None).package / "cli.js").write_text('#!/bin/sh\nprintf "%s|" $$ "$@"; exit 7\n')
    run = world.start(COMMAND, "run", "--", "exec", "--help", "--", "a b", "")
    done = finish(run)
    assert (done.returncode, done.stdout, done.stderr) == (7, f"{run.pid}|exec|--help|--|a b||", "")


def test_it_leaves_no_signal_ignored(world):
    (world.patched(None).package / "cli.js").write_text("#!/bin/sh\nkill -PIPE $$\n")
    assert world.run(COMMAND, "run").returncode == -signal.SIGPIPE


def test_if_patching_fails_it_says_so_and_starts_mcode_anyway(world):
    (world.install().package / "cli.js").write_text("#!/bin/sh\necho started\n")
    done = world.retry("run")
    assert (done.stdout, "starting mcode without the patch" in done.stderr) == ("started\n", True)


def test_a_wrapper_named_mcode_does_not_call_itself(world):
    (world.patched(None).package / "cli.js").write_text("#!/bin/sh\necho started\n")
    (wrapper := world.root / "mcode").write_text(f'#!/bin/sh\nexec {COMMAND} run -- "$@"\n')
    wrapper.chmod(0o755)
    assert world.run(wrapper, PATH=f"{world.root}:{world.environment['PATH']}").stdout == "started\n"
