"""Finds the places to edit in a stock bundle, without knowing any minified name."""

import re
from dataclasses import dataclass

from patcher.errors import Code, Failure

ANCHOR = b".generateCallId?.()"
NEW_RELEASE = "Upgrade mcode-retry. If it is current, this mcode is not supported yet; it stays stock."

# Each pattern runs on a short window only: on the whole bundle it would take a second.
WINDOW = 4096
FUNCTION_HEAD = re.compile(rb"(?<![\w$])(async\s+)?function\s+([\w$]+)\s*\([^()]*\)\s*\{")
LEASE_RENEWAL = re.compile(
    rb"renew:\s*async\s*\(\{\s*sessionId\b[^{}]*\bleaseId\b[^{}]*\}\)\s*=>\s*\{.{0,600}?"
    rb"\.ownerId,\s*[\w$]+\),\s*(?=[\w$]+\([\w$]+\.expiresAtMs,\s*[\w$]+\)\s*\))",
    re.DOTALL,
)


@dataclass(frozen=True)
class Seam:
    """The start of the body of mcode's `withLLMRetry`."""

    offset: int
    function_name: str


def find_seam(stock: bytes) -> Seam:
    anchor = stock.find(ANCHOR)
    if stock.find(ANCHOR, anchor + 1) >= 0:
        raise Failure(Code.SEAM_AMBIGUOUS, "mcode has more than one retry function.", NEW_RELEASE)
    heads = list(FUNCTION_HEAD.finditer(stock, max(0, anchor - WINDOW), max(0, anchor)))
    if not heads or heads[-1][1]:
        raise Failure(
            Code.SEAM_NOT_FOUND, "mcode's retry function has a shape that we don't know.", NEW_RELEASE
        )
    return Seam(heads[-1].end(), heads[-1][2].decode())


def find_lease_condition(stock: bytes) -> int | None:
    """Where renewing a turn's lease demands that it has not run out yet."""
    offsets = []
    start = stock.find(b"renew:")
    while start >= 0:
        if match := LEASE_RENEWAL.match(stock, start, start + WINDOW):
            offsets.append(match.end())
        start = stock.find(b"renew:", start + 1)
    return offsets[0] if len(offsets) == 1 else None
