"""How one tool call ended. Structured markers decide whether it failed, and its text decides why."""

from __future__ import annotations

from hooks import shell
from hooks.fastjson import as_object, as_objects, as_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.fastjson import Object

OK, PAUSE, PASSING, FATAL = "ok", "pause", "passing", "fatal"
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
LOCAL_TOOLS = ("read", "write", "edit", "grep", "glob", "ls", "find", "apply_patch", "todowrite", "skill")


class Outcome:
    def __init__(self, result: str, cause: str = "", wait: float | None = None, check: bool = False) -> None:
        self.result, self.cause = result, cause
        self.wait = wait  # the seconds that the server asked for
        self.check = check  # whether the call may have taken effect
        self.went_on = False  # whether a program got something else done after the failure


def of_call(tool: str, arguments: Object, response: object) -> Outcome:
    if tool.lower() in LOCAL_TOOLS:
        return Outcome(OK)
    fields = as_object(response)
    details = fields | as_object(fields.get("details"))
    if tool.lower() == "bash":
        return _of_command(as_text(arguments.get("command")), details, response)
    if isinstance(response, str):
        from hooks import reports

        report = reports.in_plain_text(response)
        return of_text(report, may_change(tool, arguments)) if report else Outcome(OK)
    status = details.get("http_status")
    if isinstance(status, int) and status >= 400:
        return _of_status(status, details, text_of(response), may_change(tool, arguments))
    if details.get("retrieval_outcome") == "network_error" or details.get("network_error"):
        if _is_local_and_down(as_text(arguments.get("url"))):
            return Outcome(FATAL)
        report = f"{text_of(response)} {as_text(details.get('network_error'))} network error"
        return of_text(report, may_change(tool, arguments))
    if _is_marked(details) or details.get("ok") is False:
        outcome = of_text(text_of(response), may_change(tool, arguments))
        return _in_doubt(outcome, only_reads=not shell.READS.isdisjoint(_words_in(tool)))
    return Outcome(OK)


def of_text(report: str, check: bool = False, command: str = "", is_remote: bool = True) -> Outcome:
    # Imported here, since most calls succeed.
    from hooks import classifier, retry_after

    cause = classifier.classify(report, command, is_remote)
    return Outcome(PASSING, cause, retry_after.seconds_in(report), check) if cause else Outcome(FATAL)


def text_of(response: object) -> str:
    if isinstance(response, str):
        return response
    fields = as_object(response)
    blocks = [as_text(block.get("text")) for block in as_objects(fields.get("content"))]
    streams = as_object(as_object(fields.get("details")).get("processOutput")) or fields
    others = [as_text(streams.get(key)) for key in ("content", "stdout", "stderr", "error")]
    return "\n".join(filter(None, blocks if any(blocks) else others))


def _is_marked(details: Object) -> bool:
    return bool(
        details.get("is_error") or details.get("isError") or as_object(details.get("mcp")).get("isError")
    )


def _is_local_and_down(url: str) -> bool:
    """mcode gives no reason for a failed fetch, and waiting won't start a server on this machine."""
    if not any(name in url.lower() for name in LOCAL_HOSTS):
        return False
    import socket
    from urllib.parse import urlsplit

    try:
        address = urlsplit(url)
        if address.hostname in LOCAL_HOSTS:
            port = address.port or (443 if address.scheme == "https" else 80)
            socket.create_connection((address.hostname, port), timeout=0.5).close()
    except (OSError, ValueError):
        return True
    return False


def _of_command(command: str, details: Object, response: object) -> Outcome:
    steps = shell.steps(command)
    execution = as_object(details.get("processOutput")) | as_object(details.get("execution"))
    remote = [step for step in steps if not step.is_local]
    changes = any(step.changes_remote for step in remote)
    if execution.get("reason") == "command_timeout" or (
        execution.get("exitCode") == 124 and "timeout " in command
    ):
        # Run again, it would only outrun its limit again. But a push that hung has to be looked into.
        hung = any(step.is_client and step.changes_remote for step in remote)
        return Outcome(PASSING, "timeout", check=True) if hung else Outcome(FATAL)
    if execution.get("exitCode") or _is_marked(details):
        if execution.get("interrupted"):
            return Outcome(FATAL)
        if steps and not remote:
            from hooks import reports

            report = reports.of_launcher(steps, text_of(response))
            return of_text(report) if report else Outcome(FATAL)
        outcome = of_text(text_of(response), changes, command, any(step.is_client for step in remote))
        return _in_doubt(outcome, only_reads=all(step.only_reads for step in remote))
    clients = [step for step in remote if step.is_client]
    if clients or (remote and isinstance(response, str)):
        from hooks import reports, retry_after

        output = text_of(response)
        report = (
            reports.in_client_output(command, steps, output) if clients else reports.in_plain_text(output)
        )
        if report:
            outcome = of_text(report, changes, command)
            outcome.wait = retry_after.seconds_in(output)
            return outcome if outcome.result == PASSING else Outcome(OK)
    programs = {step.program for step in steps}
    return Outcome(PAUSE if programs <= shell.IDLE and any("sleep" in name for name in programs) else OK)


def _of_status(status: int, details: Object, body: str, check: bool) -> Outcome:
    from hooks import retry_after

    line = f"HTTP {status}"
    # The body can make any status terminal, but only a 403 a limit that passes.
    outcome = of_text(
        f"{line} {' '.join(body[:2000].split())}" if status == 403 else f"{body[:2000]}\n{line}", check
    )
    asked = retry_after.parse(str(details.get("retry_after"))[:60])
    outcome.wait = outcome.wait if asked is None else asked
    return outcome


def may_change(tool: str, arguments: Object) -> bool:
    """Whether the call says that it changes something on a server."""
    if tool.lower() == "bash":
        return any(step.changes_remote for step in shell.steps(as_text(arguments.get("command"))))
    if tool.lower() in LOCAL_TOOLS:
        return False
    return not shell.CHANGES.isdisjoint([*_words_in(tool), as_text(arguments.get("method")).lower()])


def is_idle(tool: str, arguments: Object) -> bool:
    """Whether the call only waits or prints."""
    programs = {step.program for step in shell.steps(as_text(arguments.get("command")))}
    return tool.lower() == "bash" and programs <= shell.IDLE


def _in_doubt(outcome: Outcome, only_reads: bool) -> Outcome:
    """A call that we don't know may have done anything before it failed, unless a limit turned it away."""
    outcome.check |= not only_reads and outcome.cause not in ("quota", "rate limit")
    return outcome


def _words_in(tool: str) -> list[str]:
    name = tool.rpartition("__")[2].replace("-", "_")
    return "".join(f"_{letter}" if letter.isupper() else letter for letter in name).lower().split("_")
