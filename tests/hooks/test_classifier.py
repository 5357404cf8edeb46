import json
import socket
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks import advice, outcome, output_lines, retry_after
from tests.support.hook import bash, payload
from tests.support.world import FIXTURES


def judge(event):
    return outcome.of_call(event["tool_name"], event["tool_input"], event["tool_response"])


def verdicts(name):
    rows = [json.loads(line) for line in (FIXTURES / name).read_text("utf-8").splitlines()]
    judged = [(row, judge(bash(row["command"], row["output"], row["exit_code"]))) for row in rows]
    retried = {
        (row["id"], row["command"])
        for row, ended in judged
        if ended.result == outcome.PASSING and row["label"] != "either"
    }
    return retried, {(row["id"], row["command"]) for row in rows if row["label"] == "retry"}


def test_every_labelled_output_of_the_common_clients():
    retried, wanted = verdicts("tool-outputs.jsonl")
    assert retried == wanted


def test_precision_and_recall_on_other_clients():
    retried, wanted = verdicts("other-tool-outputs.jsonl")
    assert len(retried & wanted) / len(retried) >= 0.99
    assert len(retried & wanted) / len(wanted) >= 0.955


@pytest.mark.parametrize("release", ["0.6.0", "0.9.3"])
@pytest.mark.parametrize(
    ("name", "cause", "wait"),
    [
        ("bash_429_exit0", "rate limit", 30),
        ("bash_429_exit22", "rate limit", None),
        ("mcp_error_429", "rate limit", 20),
        ("mcp_rpc_error_503", "server error", None),
        ("web_fetch_429", "rate limit", 30),
        ("web_fetch_503", "server error", None),
        ("web_fetch_reset", "network error", None),
        *[
            (f"bash_{name}", "", None)
            for name in ("enoent", "exit1_silent", "success_mentions_429", "timeout")
        ],
        *[
            (name, "", None)
            for name in ("mcp_success_mentions_429", "read_mentions_429", "read_missing", "task")
        ],
        *[(f"web_fetch_{status}", "", None) for status in (200, 404)],
    ],
)
def test_real_payloads(release, name, cause, wait):
    ended = judge(payload(f"post_{name}", release))
    assert (ended.cause, ended.wait) == (cause, wait)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("515 passed", ""),
        ("timeout: 30000", ""),
        ("Error on line 503", ""),
        ("FAILED tests/a.py::test_rate_limit", ""),
        ("Error: 500 items could not be parsed", ""),
        ("error: quota must be a number", ""),
        ("TimeoutError: could not get the lock", ""),
        ("connect ECONNREFUSED 127.0.0.1:5432", ""),
        ("503 Service Unavailable\n401 Unauthorized\n503 Service Unavailable", ""),
        ("HTTP 501 Not Implemented", ""),
        ("APIConnectionError: Connection error. (http://localhost:8080)", ""),
        ("Connection refused: Bad username or password", ""),
        ("CommandError: No installed app with label 'throttling'.", ""),
        ("Conversion Error on line 3\nError in row: 2,503 Service Unavailable", ""),
        ("Found a problem\n500 type errors", ""),
        ('Error: the call failed with "429 Too Many Requests"', "rate limit"),
        ('connection failed: port 5432 failed: FATAL:  database "orders" does not exist', ""),
        ("connection failed: port 5432 failed: FATAL:  the database system is starting up", "server error"),
        ("User for https://a.example: \nEOFError: EOF when reading a line", ""),
        ("java.net.SocketException: Connection refused", "network error"),
        ("Connection error: reset by peer (http://localhost:8080)", "network error"),
        ('529 {"error":{"message":"Try later"}}', "server error"),
        ('{"error": "Too Many Requests"}', "rate limit"),
        ("connect ECONNREFUSED 203.0.113.7:5432", "network error"),
        ("request failed with status 502", "server error"),
        ("error: context deadline exceeded", "timeout"),
        ("Daily quota exceeded; it resets at midnight", "quota"),
    ],
)
def test_the_output_of_a_failed_script(output, cause):
    assert judge(bash("./job", output, 1)).cause == cause


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Error: 429 Too Many Requests", "rate limit"),
        ("The API answers 429 Too Many Requests when it is called too often.", ""),
        ("Error: the user denied this call after a 429 Too Many Requests", ""),
    ],
)
def test_plain_text_must_read_as_a_report(text, cause):
    assert outcome.of_call("mcp__a__b", {}, text).cause == cause


def test_a_structured_result_without_a_marker_is_no_failure():
    response = {"content": [{"type": "text", "text": "Error: 429 Too Many Requests"}], "details": {}}
    assert outcome.of_call("mcp__a__b", {}, response).result == outcome.OK


def test_a_fetch_from_a_local_server_that_is_down_is_not_retried():
    with socket.create_server(("127.0.0.1", 0)) as server:
        event = payload(
            "post_web_fetch_reset", tool_input={"url": f"http://127.0.0.1:{server.getsockname()[1]}/"}
        )
        assert judge(event).cause == "network error"
    assert judge(event).result == outcome.FATAL


@pytest.mark.parametrize(
    ("command", "check"),
    [
        ("curl -f https://a.example/x", False),
        ("pnpm add left-pad", False),
        ("curl -f -X POST https://a.example/x", True),
        ("curl -f --data a=1 https://a.example/x", True),
        ("git -C repo push origin main", True),
        ("npm publish", True),
        ("./deploy.sh", True),
        ("gh pr list | head", False),
        ("aws ec2 describe-instances", False),
        *[
            (f"curl {flags} https://a.example/x", True)
            for flags in ("-sd a=1", "-sXPOST", "-sT f", "--json {}")
        ],
        *[
            (command, True)
            for command in ("wget --method=POST a.example", "http a.example n=5", "npm unpublish")
        ],
        *[(command, True) for command in ("gh workflow run", "aws sqs send-message", "psql -f migrate.sql")],
    ],
)
def test_a_step_that_may_have_taken_effect(command, check):
    assert judge(bash(command, "error: Operation timed out", 1)).check == check


@pytest.mark.parametrize(("tool", "check"), [("search_issues", False), ("refund_payment", True)])
def test_an_mcp_tool_that_may_have_taken_effect(tool, check):
    assert judge(payload("post_mcp_rpc_error_503", tool_name=f"mcp__a__{tool}")).check == check


@pytest.mark.parametrize(
    "command",
    [
        "git pull; tail -3 app.log",
        "gh issue view 12 | head",
        "git fetch; git log",
        "curl -s a.example/x | head",
    ],
)
def test_content_shown_by_a_command_that_succeeded(command):
    assert judge(bash(command, "Some notes\nError: 429 Too Many Requests\nmore notes")).result == outcome.OK


NPM_503 = "npm error code E503\nnpm error 503 Service Unavailable - GET https://a.example/eslint"


@pytest.mark.parametrize(
    ("command", "output", "cause"),
    [
        ("npx -y eslint .", NPM_503, "server error"),
        ("uvx ruff check", "error: Request failed after 3 retries\n  cause: HTTP status 429", "rate limit"),
        ("npx eslint .", "npm error code E404\nnpm error 404 Not Found - GET https://a.example/eslint", ""),
        ("npx eslint .", "  3:1  error  Unexpected string '503 Service Unavailable'", ""),
        ("cat install.log missing.log", NPM_503, ""),
    ],
)
def test_a_checker_that_could_not_be_fetched(command, output, cause):
    ended = judge(bash(command, output, 1))
    assert (ended.cause, ended.check) == (cause, False)


def test_a_failure_after_tests_that_passed():
    output = "=== test session starts ===\n3 passed\nfatal: The requested URL returned error: 503"
    assert judge(bash("pytest && git push", output, 128)).cause == "server error"


def test_retry_after_forms():
    texts = [
        "Retry-After: 30",
        "try again in 1.5s.",
        '"retry_after": 2',
        "retry in 1m30s",
        "again in 250ms",
        "no",
    ]
    assert [retry_after.seconds_in(text) for text in texts] == [30, 1.5, 2, 90, 0.25, None]
    assert retry_after.seconds_in("Retry-After: 7\nExpose-Headers: ETag, Retry-After\nretry-after-ms: 5") == 7
    dated = f"Retry-After: {formatdate(time.time() + 600, usegmt=True)}\r\nServer: x"
    assert retry_after.seconds_in(dated) == pytest.approx(600, abs=60)


@pytest.mark.parametrize(
    "unit", ["429 ", "error ", "\n", "\x1b[", "a", "HTTP/1.1 503\n", "retry-after: 1m", "'\"$("]
)
def test_the_work_on_hostile_text_is_bounded(unit, monkeypatch):
    read, own_lines = [], output_lines.own_lines
    monkeypatch.setattr(output_lines, "own_lines", lambda lines: read.append(lines) or own_lines(lines))
    text = unit * (2**20 // len(unit))
    judge(bash(f"./job {text}", text, 1))
    assert [sum(map(len, lines)) <= output_lines.HEAD + output_lines.TAIL for lines in read] == [True]


@given(st.text() | st.text('<>/`"\\\n system-reminder\u202e\x1b'))
def test_a_quote_is_one_short_string_without_tags(text):
    quoted = advice.quote(text)
    assert len(json.loads(quoted)) <= advice.QUOTE_LENGTH
    assert quoted.isprintable()
    assert not set(quoted) & set("<>`")


def test_a_quote_repeats_no_key():
    text = "Authorization: Bearer abc, key sk-made-up, https://me:pw@a.example/ 0123456789MADEUP failed"
    assert advice.quote(text) == '"Authorization: Bearer [hidden] key [hidden] [hidden] [hidden] failed"'
