"""After a tool call that failed for a reason that passes: waits, then advises a retry."""

from __future__ import annotations

from hooks import outcome
from hooks.fastjson import as_object, as_objects, as_text
from hooks.ledger import Ledger, episode, fingerprint
from hooks.outcome import FATAL, OK, PASSING, PAUSE, Outcome
from hooks.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.fastjson import Object


def handle(payload: Object, settings: Settings, ledger: Ledger) -> Object | None:
    tool, arguments = as_text(payload.get("tool_name")), as_object(payload.get("tool_input"))
    response, call_id = payload.get("tool_response"), as_text(payload.get("tool_use_id"))
    earlier = ledger.read()
    if tool == "run_code":
        ended = _of_program(arguments, as_object(response), earlier)
    else:
        ended = outcome.of_call(tool, arguments, response)
    at_rest = not earlier or (earlier[-1].get("result") == OK and not earlier[-1].get("child"))
    if ended.result == PAUSE or (ended.result == OK and at_rest):
        return None

    from hooks import advice, transcript

    # Advice to a program's child would end up inside the program's data.
    child = tool != "run_code" and transcript.is_inside_program(
        as_text(payload.get("transcript_path")), call_id
    )
    call = fingerprint([tool, arguments.get("command") or arguments])
    facts = {"tool": advice.name(tool), "cause": ended.cause, "wait": ended.wait, "check": ended.check}
    entries = ledger.add(ended.result, id=call_id, call=call, child=child, went_on=ended.went_on, **facts)
    if child or ended.result != PASSING:
        return None
    failures = episode(entries)
    if settings.allows(len(failures), failures[-1]["at"] - failures[0]["at"]):
        waited = advice.pause(settings, len(failures) - 1, ended.wait)
        attempt = advice.count(len(failures), settings)
        text = advice.retry_call(tool, ended.cause, attempt, waited, ended.check, outcome.text_of(response))
    else:
        text = advice.give_up(tool, ended.cause, len(failures))
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": text}}


def _of_program(arguments: Object, response: Object, entries: list[Object]) -> Outcome:
    """A program has failed if one of its calls has, unless it went on to make that call with success."""
    details = as_object(response.get("details"))
    children = as_objects(as_object(details.get("ptc")).get("child_calls"))
    by_id = {entry.get("id"): entry for entry in entries}
    noted = [by_id.get(as_text(child.get("child_tool_call_id")), {}) for child in children]
    last_of_each_call = {entry.get("call"): entry for entry in noted}.values()
    calls = [_tool_and_arguments(child) for child in children]
    if failures := [entry for entry in last_of_each_call if entry.get("result") == PASSING]:
        # A child that was taken for a call of the model's has had its advice and its count.
        if not any(entry.get("child") for entry in failures):
            return Outcome(PAUSE)
        wait = max((entry["wait"] for entry in failures if entry["wait"] is not None), default=None)
        # Running the program again repeats its other calls too.
        check = any(entry["check"] for entry in failures) or any(outcome.may_change(*call) for call in calls)
        failed = Outcome(PASSING, failures[-1]["cause"], wait, check)
        failed.went_on = noted[-1].get("result") == OK and not (
            details.get("is_error") or outcome.is_idle(*calls[-1])
        )
        return failed
    if ended := _of_unseen_failure(children, by_id, response):
        return ended
    if details.get("is_error") or any(entry.get("result") == FATAL for entry in last_of_each_call):
        return Outcome(FATAL)
    waits = bool(calls) or "setTimeout" in as_text(arguments.get("code"))
    return Outcome(
        PAUSE if waits and all(outcome.of_call(*call, {}).result == PAUSE for call in calls) else OK
    )


def _tool_and_arguments(child: Object) -> tuple[str, Object]:
    return as_text(child.get("tool_name")), as_object(child.get("input"))


def _of_unseen_failure(
    children: list[Object], by_id: dict[object, Object], response: Object
) -> Outcome | None:
    """mcode skips a hook whose input is too large. The program's own result repeats that call's error."""
    facts = as_objects(as_object(as_object(response.get("details")).get("ptc")).get("retained_facts"))
    failed = [
        fact.get("child_tool_call_id") for fact in facts if fact.get("kind") in ("child_error", "bash_exit")
    ]
    for child in children[-1:]:
        call_id = as_text(child.get("child_tool_call_id"))
        if call_id in failed and call_id not in by_id:
            result = {"content": response.get("content"), "is_error": True}
            ended = outcome.of_call(*_tool_and_arguments(child), result)
            return ended if ended.result == PASSING else None
    return None
