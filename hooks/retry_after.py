"""The wait that a server asks for."""

from __future__ import annotations

import time

LEADS = (
    "retry-after",
    "retry_after",
    "retryafter",
    "retry after",
    "retrydelay",
    "again in",
    "again after",
    "retry in",
)
UNITS = {"ms": 0.001, "mil": 0.001, "m": 60, "h": 3600, "day": 86400}
MAX_SECONDS = 7 * 86400


def seconds_in(text: str) -> float | None:
    text = f"{text[:8192]}\n{text[8192:][-8192:]}".lower()
    for lead in LEADS:
        for rest in reversed(text.split(lead)[1:]):
            if (seconds := parse(rest[:60].lstrip(" :=\"'\\").partition("\n")[0])) is not None:
                return seconds
    return None


def parse(value: str) -> float | None:
    """Reads "30", "1.8s", "2 minutes", "1m30s" or an HTTP date, whatever follows it."""
    value = value.lower()
    if "gmt" in value and not value[0].isdigit():
        from email.utils import mktime_tz, parsedate_tz

        date = parsedate_tz(value.partition("gmt")[0] + "GMT")
        return min(max(0, mktime_tz(date) - time.time()), MAX_SECONDS) if date else None
    rest = value.lstrip("0123456789.")
    try:
        count = float(value[: len(value) - len(rest)].rstrip("."))
    except ValueError:
        return None
    unit = next((size for name, size in UNITS.items() if rest.lstrip(" ").startswith(name)), 1)
    smaller = parse(rest[1:]) if unit > 1 else None
    return min(count * unit + (smaller or 0), MAX_SECONDS)
