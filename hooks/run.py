"""The script that mcode runs for every hook: `python -I -S run.py STATE_FILE`, with the event on stdin."""

import os
import sys


def main() -> None:
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    from hooks import dispatch, fastjson

    payload = fastjson.as_object(fastjson.parse(sys.stdin.buffer.read()))
    if answer := dispatch.respond(payload, "".join(sys.argv[1:2])):
        print(fastjson.write(answer), flush=True)


if __name__ == "__main__":
    try:
        main()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        # Any other exit code disturbs the turn. This way out also skips Python's slow shutdown.
        os._exit(0)
