import json

import pytest

from patcher.policy import rules
from tests.support.loop import drive, failing, ours
from tests.support.world import FIXTURES

ROWS = [json.loads(line) for line in (FIXTURES / "provider-errors.jsonl").read_text("utf-8").splitlines()]
KIND_OF_REASON = {kind["reason"]: name for name, kind in rules()["kinds"].items()} | {
    "tpm_rate_limited": "rate_limit"
}
# Their text tells only that they pass, and not the kind that the label takes from elsewhere.
KIND_IN_TEXT = {"anthropic-429": "rate_limit"}


def as_mcode_reports(row):
    body = row["body"]
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return text if row["status"] == 200 else f"{row['status']} {text}"


ENVELOPES = {
    "account": lambda text: text,
    "own key": lambda text: f"BYOK provider quota-timeout upstream error: {text}",
    "no status": lambda text: (
        "BYOK upstream error: "
        + json.dumps({"errorCode": 50113, "errorDetail": text[4:] if text[0].isdigit() else text})
    ),
}


def kinds_of(folder, replies):
    results = drive(folder, [{"replies": [{**reply, "count": 1}], "cancelAt": 0} for reply in replies])
    return [KIND_OF_REASON[ours(seen)[0]["error"]["reason"]] if ours(seen) else None for seen in results]


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_labelled_provider_errors(tmp_path, envelope):
    rows = [row for row in ROWS if row["want"] != "either"]
    replies = [{"error": ENVELOPES[envelope](as_mcode_reports(row)), "status": row["status"]} for row in rows]
    wanted = {
        row["id"]: KIND_IN_TEXT.get(row["id"], row["kind"]) if row["want"] == "wait" else None for row in rows
    }
    assert dict(zip(wanted, kinds_of(tmp_path, replies), strict=True)) == wanted


def test_other_wordings(tmp_path):
    cases = {
        "402 Insufficient Balance": "credits",
        "401 CreditsError: Insufficient balance. Manage your billing here": "credits",
        "403 Your team has used all available credits or reached its monthly spending limit": "credits",
        "403 user quota is not enough": "credits",
        "400 Access denied, please make sure your account is in good standing. Arrearage": "credits",
        "429 You have hit your weekly limit": "quota",
        "429 The engine is currently overloaded, please try again later": "overloaded",
        "429 status code (no body)": "rate_limit",
        "408 status code (no body)": "timeout",
        "503 upstream connect error or disconnect/reset before headers": "server",
        "504 context deadline exceeded": "server",
        "401 too many requests with a bad key": None,
        "401 status code (no body)": None,
        "403 Forbidden": None,
        "400 unknown field timeout": None,
        "400 Invalid schema for function 'rate_limit': not an object": None,
        "500 Incorrect API key provided": None,
        "500 This model's maximum context length is 8192 tokens": None,
        "503 The model `m9` does not exist": None,
        "429 Quota exceeded for metric: requests, limit: 0, model: pro": None,
        "413 Payload Too Large": None,
        "something that nobody has seen before": None,
        "stream ended without any message events": None,
    }
    replies = [{"error": text, "status": int(text[:3]) if text[0].isdigit() else 200} for text in cases]
    assert dict(zip(cases, kinds_of(tmp_path, replies), strict=True)) == cases


def test_throws_of_a_key_pool(tmp_path):
    pool = "failover_unavailable: no account in the pool can take this call"
    throws = [
        {"name": "TimeoutError", "message": "The operation was aborted"},
        {"message": f"{pool} (cooldown, earliest at 2027-01-02T13:00:00.000Z)"},
        {"message": f"{pool} (reauth)"},
        {
            "name": "ByokApiKeysRestingError",
            "message": 'BYOK_API_KEYS_RESTING: every API key of "quota" is resting',
        },
    ]
    replies = [{"thrown": thrown, "status": 200} for thrown in throws]
    assert kinds_of(tmp_path, replies) == ["timeout", "quota", None, None]


@pytest.mark.parametrize("error", ["Connection error.", "Request timed out."])
def test_no_answer_waits_only_once_the_provider_was_reached(tmp_path, error):
    silence = failing(error, until=600)
    mistyped, outage = drive(
        tmp_path, [{"replies": [silence]}, {"replies": [failing("503 x", 503, count=1), silence]}]
    )
    assert (mistyped.errorMessage, len(mistyped.requests)) == (error, 4)
    assert outage.stopReason == "stop"
