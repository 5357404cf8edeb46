import json
from itertools import pairwise

import pytest

from patcher.policy import Policy
from tests.support.loop import HOUR, drive, failing, ours

QUOTA = "429 usage limit exceeded (2056)"


@pytest.fixture
def call(tmp_path):
    def call(*replies, policy=None, argv=(), **scenario):
        return drive(tmp_path, [{"replies": replies, **scenario}], policy, argv)[0]

    return call


def journal(folder):
    return [json.loads(line) for line in (folder / ".mcode-retry/journal.jsonl").read_text().splitlines()]


def test_a_success_is_untouched(call, tmp_path):
    seen = call()
    assert (seen.events, seen.requests, seen.observed) == (["start", "text_delta", "done"], [0], [])
    assert not (tmp_path / ".mcode-retry").exists()


def test_an_endless_outage_ends_at_six_hours_with_the_real_error(call):
    seen = call(failing("503 down", 503), stepMs=1000, weighHeap=True)
    gaps = [later - earlier for earlier, later in pairwise(seen.requests)]
    assert (seen.errorMessage, seen.events, seen.ended) == ("503 down", ["start", "error"], 6 * HOUR)
    assert len(seen.requests) <= 450 and gaps[0] <= 2 and max(gaps) <= 60 and len(set(gaps[10:])) > 2
    assert seen.observed[-1]["status"] == "exhausted"
    assert seen.heap[-1] - seen.heap[1] < 1e6


@pytest.mark.parametrize(
    ("error", "headers"),
    [
        ("429 usage limit exceeded, resets at 2027-01-03T01:00:00+08:00 (2056)", {}),
        ("429 usage limit exceeded, resets at 2027-01-02T13:30:00-03:30", {}),
        ("400 usage limits. You will regain access on 2027-01-02 at 17:00 UTC.", {}),
        ("429 usage limit, resets at 2027-01-02T17:00:00Z", {"retry-after": "30"}),
        ("503 down", {"Retry-After": "Sat, 02 Jan 2027 17:00:00 GMT"}),
        ("429 slow", {"x-ratelimit-reset": "1798909200"}),
        ("429 slow", {"x-ratelimit-reset": "1798909200000", "x-ratelimit-remaining": "0"}),
        (
            "429 slow",
            {
                "anthropic-ratelimit-tokens-reset": "2027-01-02T17:00:00Z",
                "anthropic-ratelimit-tokens-remaining": "0",
                "x-ratelimit-reset-requests": "1s",
                "x-ratelimit-remaining-requests": "9",
            },
        ),
    ],
)
def test_a_named_reset_is_met_within_five_seconds_on_few_requests(call, error, headers):
    seen = call(failing(error, int(error[:3]), headers=headers, until=5 * HOUR), stepMs=1000)
    assert 0 <= seen.requests[-1] - 5 * HOUR <= 5 and seen.stopReason == "stop"
    assert len(seen.requests) <= 80 and sum(at <= HOUR for at in seen.requests) <= 25


@pytest.mark.parametrize(
    ("error", "headers", "seconds"),
    [
        ("429 Please try again in 9.816s. Visit", {}, 9.816),
        ("429 try again in 4m12s", {}, 252),
        ("429 Retry after 2 minutes and 5 seconds", {}, 125),
        ('429 {"retryDelay": "37s"}', {}, 37),
        ("429 slow", {"retry-after": "300"}, 300),
        ("429 slow", {"retry-after-ms": "20000"}, 20),
    ],
)
def test_a_named_delay_is_honoured(call, error, headers, seconds):
    assert 0 <= call(failing(error, 429, headers=headers, count=1)).requests[1] - seconds <= 2


@pytest.mark.parametrize(
    "when", ["2027-01-02 21:31:39", "21:00 UTC", "2027-01-01T00:00:00Z", "2027-19-45T99:00Z"]
)
def test_a_vague_or_past_reset_is_ignored(call, when):
    assert call(failing(f"429 usage limit, resets at {when}", 429, count=1)).requests[1] <= 2


def test_reset_headers_mean_nothing_on_a_server_error(call):
    assert call(failing("503 down", 503, headers={"x-ratelimit-reset": "90000"}, count=1)).requests[1] <= 2


@pytest.mark.parametrize(
    ("error", "headers"),
    [
        ("429 Rate limit reached. Your month resets at 2027-03-01T00:00:00Z", {"retry-after": "1"}),
        ("429 Rate limit reached, try again in 1s. Your month resets at 2027-03-01T00:00:00Z", {}),
        ("429 Too many requests", {"x-ratelimit-reset": "86400"}),
    ],
)
def test_a_far_date_that_may_be_another_limit_s_does_not_end_the_turn(call, error, headers):
    seen = call(failing(error, 429, headers=headers, count=1))
    assert (seen.errorMessage, len(seen.requests)) == (None, 2)
    assert seen.requests[1] < 2


def test_a_reset_named_late_in_an_outage_is_met(call):
    seen = call(
        failing("503 down", 503, count=9), failing(QUOTA, 429, headers={"retry-after": "2"}, count=10)
    )
    assert 2 <= seen.requests[-1] - seen.requests[-2] < 3


def test_a_top_up_is_noticed_before_the_reset(call):
    assert call(failing("429 usage limit, resets at 2027-01-02T17:00:00Z", 429, until=610)).ended <= 910


def test_a_reset_that_never_comes_true_is_not_hammered(call):
    assert len(call(failing(QUOTA, 429, headers={"retry-after": "0"}), stepMs=1000).requests) <= 450


def test_a_reset_beyond_the_budget_ends_at_once(call):
    error = "429 weekly usage limit reached, resets at 2027-01-08T00:00:00+08:00"
    seen = call(failing(error, 429), argv=["exec"])
    assert (seen.errorMessage, seen.requests) == (error, [0])
    assert "past the 6h budget" in seen.stderr


def test_keys_rotate_at_once_and_one_key_s_reset_does_not_end_the_turn(call):
    weekly = failing("429 usage limit, resets at 2027-01-08T00:00:00Z", 429, count=5)
    seen = call(weekly, input={"lifecycle": {}})
    assert seen.requests[3] < 1 and seen.stopReason == "stop"


def test_a_permanent_error_during_a_wait_ends_as_on_stock(call):
    seen = call(failing(QUOTA, 429, count=2), failing("401 bad key", 401))
    assert (seen.errorMessage, len(seen.requests)) == ("401 bad key", 2 + 4)
    assert seen.observed[-1]["status"] == "exhausted"


@pytest.mark.parametrize(
    "scenario",
    [
        {"input": {"scope": "title"}},
        {"input": {"scope": "probe"}},
        {"input": {"scope": "compaction", "turnId": "of /compact"}},
        {"input": {"observer": None}},
        {"input": {"policy": {"maxRetries": 0}}},
        {"env": {"MCODE_RETRY_BUDGET": "0"}},
        {"env": {"MCODE_RETRY_SKIP": "credits,quota"}},
        {"policy": Policy(skip=("quota",))},
    ],
)
def test_calls_that_are_left_alone(call, scenario):
    seen = call(failing(QUOTA, 429), **scenario)
    assert seen.errorMessage == QUOTA and len(seen.requests) <= 4 and not ours(seen)


@pytest.mark.parametrize(("override", "seconds"), [("", 100), ("10m", 600), ("1m30s", 90), ("soon", 100)])
def test_the_budget(call, override, seconds):
    assert (
        call(failing(QUOTA, 429), policy=Policy(100), env={"MCODE_RETRY_BUDGET": override}).ended == seconds
    )


@pytest.mark.parametrize(("override", "mistyped"), [("none", False), ("Rate-Limit", False), ("qouta", True)])
def test_a_mistyped_kind_is_named_and_leaves_the_policy(call, override, mistyped):
    seen = call(
        failing(QUOTA, 429, count=1),
        policy=Policy(skip=("quota",)),
        env={"MCODE_RETRY_SKIP": override},
        argv=["exec"],
    )
    assert ("ignoring MCODE_RETRY_SKIP" in seen.stderr, bool(ours(seen))) == (mistyped, not mistyped)


def test_an_error_after_reasoning_waits_but_not_one_after_text(call):
    after = {
        kind: call(failing(QUOTA, 200, before=[kind], count=1)) for kind in ("thinking", "text", "toolcall")
    }
    assert after["thinking"].events == ["start", "thinking_delta", "text_delta", "done"]
    assert after["text"].errorMessage == after["toolcall"].errorMessage == QUOTA


def test_the_result_needs_no_reader(call):
    assert call(failing(QUOTA, 429, count=2), resultOnly=True).stopReason == "stop"


def test_the_books_show_one_call(call):
    seen = call(failing(QUOTA, 429, count=3))
    assert [entry["name"] for entry in seen.books] == ["admit", *["attempt"] * 4, "settle"]
    assert [entry["requestAttempt"] for entry in seen.books[1:-1]] == [1, 2, 3, 4]
    assert len({entry["callId"] for entry in seen.books}) == 1
    assert (seen.books[-1]["outcome"], len(seen.books[-1]["attempts"])) == ("success", 4)
    assert [(event["final"]["outcome"], event["requestAttempts"]) for event in seen.settled] == [
        ("success", 4)
    ]
    assert [entry["name"] for entry in call(failing(QUOTA, 429, count=3), books="usageRecorder").books] == [
        "settle"
    ]


def test_a_cancel_ends_the_wait_at_once(call):
    seen = call(failing(QUOTA, 429), cancelAt=100)
    assert (seen.thrown, seen.ended) == ("cancelled by the user", 100)
    assert (seen.observed[-1]["status"], seen.books[-1]["outcome"]) == ("cancelled", "abort")
    assert call(failing(QUOTA, 200, before=["thinking"]), cancelAt=100).stopReason == "aborted"


def test_time_asleep_is_free_and_waking_tries_promptly(call):
    seen = call(failing(QUOTA, 429), sleepAt=200, sleepFor=10 * HOUR, stepMs=1000)
    assert min(at for at in seen.requests if at > 200) - (200 + 10 * HOUR) <= 15
    assert abs(seen.ended - 16 * HOUR) <= 5


@pytest.mark.parametrize(("budget", "asleep", "resumes"), [(6, 23, True), (6, 25, False), (48, 30, True)])
def test_no_resuming_after_a_day(call, budget, asleep, resumes):
    seen = call(
        failing(QUOTA, 429, until=300), policy=Policy(budget * HOUR), sleepAt=200, sleepFor=asleep * HOUR
    )
    assert (seen.requests[-1] > 300, seen.errorMessage) == (resumes, None if resumes else QUOTA)


def test_the_lease_is_relaxed_only_round_a_wait(call):
    seen = call(failing(QUOTA, 429, count=2))
    assert (seen.leaseConditionsWhileWaiting, seen.leaseConditionsAfter) == (2, 3)


def test_only_exec_speaks_and_it_quotes_safely(call, tmp_path):
    reply = failing(f"{QUOTA} \x1b[2J\nfor made-up-key and sk-abc123", 429, until=600)
    assert call(reply).stderr == ""
    first, *middle, last = call(reply, argv=["exec"]).stderr.splitlines()
    for part in (
        "quota spent",
        "42212",
        "usage limit exceeded",
        "Next try in",
        "giving up at",
        "MCODE_RETRY_BUDGET",
    ):
        assert part in first
    assert not any(part in first for part in ("\x1b", "made-up-key", "abc123"))
    assert len(middle) == 3 and "resumed after 1" in last
    assert [(record["event"], record["kind"]) for record in journal(tmp_path)] == [
        ("start", "quota"),
        ("end", "quota"),
    ] * 2
    assert "usage limit" not in json.dumps(journal(tmp_path))


def test_the_journal_is_private_and_bounded(call, tmp_path):
    file = tmp_path / ".mcode-retry/journal.jsonl"
    file.parent.mkdir()
    file.write_text("x" * 600_000)
    call(failing(QUOTA, 429, count=1))
    assert len(journal(tmp_path)) == 2 and file.stat().st_mode & 0o077 == 0


def test_faults_round_the_wait_do_not_harm_the_turn(call, tmp_path):
    (tmp_path / ".mcode-retry").write_text("not a folder")
    assert call(failing(QUOTA, 429, count=2), brokenObserver=True).stopReason == "stop"
