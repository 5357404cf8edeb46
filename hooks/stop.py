"""When a turn ends on a failure that passes: waits, then sends the model back to that step."""

from __future__ import annotations

import time

from hooks import advice, outcome, transcript, watch
from hooks.fastjson import as_text
from hooks.ledger import CONTINUED, Ledger, episode, top_level
from hooks.outcome import PASSING
from hooks.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.fastjson import Object

FORCED_BLOCKS = 3


def handle(payload: Object, settings: Settings, ledger: Ledger, state_file: str) -> Object | None:
    entries = ledger.read()
    continuations = [entry for entry in entries if entry.get("result") == CONTINUED]
    # mcode's own flag tells a continued turn, also where a payload has no turn id.
    done = len(continuations) if payload.get("stop_hook_active") else 0
    if settings.switches["forceBlock"] and done < FORCED_BLOCKS:
        ledger.add(CONTINUED)
        line = (
            f"mcode-retry: forceBlock is on, so this turn's end is blocked ({done + 1} of {FORCED_BLOCKS})."
        )
        return {
            "decision": "block",
            "reason": f"{line} This is a test; just answer OK.",
            "systemMessage": line,
        }
    failure = _failure(as_text(payload.get("transcript_path")), entries, settings)
    if failure is None:
        ledger.clear()
        return None
    step, cause = failure["step"], failure["cause"]
    if not watch.can_continue_turn(state_file):
        ledger.clear()
        reason = "This mcode release can't use tools in a continued turn, so ask it to try again."
        return {"systemMessage": f"mcode-retry: {step} failed for a reason that passes: {cause}. {reason}"}
    since = failure.get("since") or (continuations[-done]["at"] if done else time.time())
    if not settings.allows(done + 1, time.time() - since):
        ledger.clear()
        return {
            "systemMessage": f"mcode-retry: {step} failed ({cause}), and the limit on retries is reached."
        }
    ledger.add(CONTINUED)
    attempt = advice.count(done + 1, settings)
    waited = advice.pause(settings, done, failure["wait"])
    return {
        "decision": "block",
        "reason": advice.resume_turn(step, cause, attempt, waited, failure["check"]),
        "systemMessage": f"mcode-retry: {step} failed ({cause}); asking the model to retry it ({attempt}).",
    }


def _failure(transcript_path: str, entries: list[Object], settings: Settings) -> Object | None:
    """What the turn ended on, if that is worth another try."""
    last = transcript.last_message(transcript_path)
    if last.get("stopReason") == "error":
        ended = outcome.of_text(as_text(last.get("errorMessage")))
        failure = {"step": "the last model request", "cause": ended.cause, "wait": ended.wait, "check": False}
        return failure if ended.result == PASSING else None
    calls, failures = top_level(entries), episode(entries)
    if last.get("stopReason") in ("aborted", "refusal") or not failures or calls[-1] is not failures[-1]:
        return None
    call, since = failures[-1], failures[0]["at"]
    # A program that went on may have had a fallback. Past the limit, the model has been told to stop.
    if call["went_on"] or not settings.allows(len(failures), call["at"] - since):
        return None
    wait = None if call["wait"] is None else max(0, call["at"] + call["wait"] - time.time())
    return call | {"step": f"the last {advice.name(call['tool'])} call", "wait": wait, "since": since}
