"""Finds a report of failure in output that is otherwise taken for success, or not read."""

from __future__ import annotations

from hooks import fastjson, shell

MAX_ERROR_BODY = 4096
ERROR_STARTS = (
    *(
        "error",
        "err:",
        "e:",
        "w: failed",
        "fatal",
        "failed",
        "failure",
        "npm err",
        "err_",
        "[error",
        "traceback",
    ),
    *("exception", "an error", "unable to", "could not", "cannot ", "request failed", "mcp tool call failed"),
)
CLIENT_ERROR_STARTS = ("error from server", "unable to connect to the server", "graphql: ", "http: error")
LAUNCHER_ERROR_STARTS = ("npm error ", "npm ERR! ", "error: Request failed", "error: Failed to fetch")
# What is in an error body, but in no record that merely mentions an error.
ERROR_KEYS = frozenset(("error", "errors", "base_resp", "fault"))
MESSAGE_KEYS = frozenset(("message", "msg", "detail", "title", "status", "code", "type", "retry_after"))


def in_client_output(command: str, steps: list[shell.Step], output: str) -> str:
    """The part of a network client's output that reports a failure, though the command exited 0."""
    clients = [step for step in steps if step.is_client]
    lines = [line.strip() for line in output[:8192].splitlines() + output[8192:][-8192:].splitlines()]
    if any(client.program in shell.HTTP_CLIENTS for client in clients):
        statuses = [line for line in (each.removeprefix("< ") for each in lines) if line.startswith("HTTP/")]
        if statuses and statuses[-1].partition(" ")[2][:1] in ("4", "5"):
            # The status decides, unless it is one that limits are also sent with.
            body = output[-MAX_ERROR_BODY:]
            return f"{statuses[-1]}\n{body}" if " 403" in statuses[-1] else f"{body}\n{statuses[-1]}"
        if "http_code" in command and (code := output.rstrip()[-3:]).isdigit() and code[0] in "45":
            return f"HTTP {code}"
        if not statuses and (report := _error_body(output.strip())):
            return report
    # Without a pipe or the like, an error line of a client that exits 0 was followed by a retry that worked.
    starts = ["w: failed", "http error response"]
    if shell.hides_exit_code(command):
        starts += [*CLIENT_ERROR_STARTS, *(f"{client.program}:" for client in clients)]
        if not shell.shows_content(steps):
            starts += [*ERROR_STARTS, "upload failed", "download failed"]
    reported = [index for index, line in enumerate(lines) if line.lower().startswith(tuple(starts))]
    if not reported or ("--retry" in command and any(lines[reported[-1] + 1 :])):
        return ""
    return "\n".join(lines)


def of_launcher(steps: list[shell.Step], output: str) -> str:
    """What `npx` or `uvx` said when it could not fetch a tool whose own output we would not read."""
    if not any(step.is_fetched for step in steps):
        return ""
    lines = output[-MAX_ERROR_BODY:].splitlines()
    starts = (index for index, line in enumerate(lines) if line.startswith(LAUNCHER_ERROR_STARTS))
    return "\n".join(lines[next(starts, len(lines)) :])


def in_plain_text(text: str) -> str:
    text = text.strip()
    first = text[:200].partition("\n")[0].lower()
    label = first.partition(":")[0]
    is_report = first.startswith((*ERROR_STARTS, "http 4", "http 5", "http/", "curl: ("))
    is_exception = " " not in label and label.endswith(("error", "exception"))
    return text if is_report or is_exception or label.endswith(" failed") else _error_body(text)


def _error_body(body: str) -> str:
    if body[:1] == "<":
        title = body[:MAX_ERROR_BODY].lower().partition("<title>")[2].partition("<")[0].strip()
        short_page = len(body) <= MAX_ERROR_BODY and title[:3].isdigit()
        return f"HTTP {title.rpartition('|')[2]}" if short_page or "| 5" in title else ""
    if len(body) > MAX_ERROR_BODY:
        return ""
    if fields := fastjson.as_object(fastjson.parse(body)):
        only_message = fields.keys() <= MESSAGE_KEYS | {"documentation_url", "success", "ok", "statusCode"}
        return body if only_message or any(fields.get(key) for key in ERROR_KEYS) else ""
    # A proxy's own words, such as "Too Many Requests" or "error code: 522".
    is_one_phrase = "\n" not in body and (len(body.split()) <= 6 or body.startswith("upstream "))
    return body if is_one_phrase or (body[:3].isdigit() and len(body.split()) <= 8) else ""
