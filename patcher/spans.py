"""Inserts and cuts out our marked spans. Nothing else in a bundle is ever changed.

A span is `/*mcode-retry:FORMAT:DIGEST:NAME:STOCK_SHA256:BUDGET_SECONDS:SKIP*/CODE/*mcode-retry:end*/`.
DIGEST covers all that follows it, up to the end mark.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from patcher.policy import Policy, rules
from patcher.seam import find_lease_condition, find_seam

FORMAT = 1
MARK = b"/*mcode-retry:"
END = MARK + b"end*/"
HEADER = re.compile(re.escape(MARK) + rb"(\d+):([0-9a-f]{16}):((\w+):([0-9a-f]{64}):(\d+):([\w,]*)\*/)")
LOOP = 'globalThis[Symbol.for("mcode-retry")]'
# mcode's query builder drops a condition that is undefined.
LEASE_CODE = f"{LOOP}?.keepsLease()?void 0:"


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    name: str
    stock_sha256: str
    policy: Policy
    current: bool
    """Whether this version of mcode-retry would write the same code."""


class DamagedSpan(ValueError):
    pass


def insert(bundle: bytes, policy: Policy) -> bytes:
    stock = remove(bundle)
    seam = find_seam(stock)
    edits = [(seam.offset, "wait", wait_code(seam.function_name, policy))]
    if (offset := find_lease_condition(stock)) is not None:
        edits.append((offset, "lease", LEASE_CODE))
    fields = f"{sha256(stock).hexdigest()}:{policy.budget_seconds}:{','.join(policy.skip)}"
    pieces: list[bytes | memoryview] = []
    copied = 0
    for offset, name, code in sorted(edits):
        body = f"{name}:{fields}*/{code}".encode("ascii")
        pieces += [
            memoryview(stock)[copied:offset],
            b"%s%d:%s:%s%s" % (MARK, FORMAT, digest(body), body, END),
        ]
        copied = offset
    return b"".join([*pieces, memoryview(stock)[copied:]])


def remove(bundle: bytes) -> bytes:
    spans = find(bundle)
    return b"".join(outside(bundle, spans)) if spans else bundle


def outside(bundle: bytes, spans: list[Span]) -> Iterator[memoryview]:
    """The stock bytes, in pieces, so that hashing them needs no copy."""
    copied = 0
    for span in spans:
        yield memoryview(bundle)[copied : span.start]
        copied = span.end
    yield memoryview(bundle)[copied:]


def find(bundle: bytes) -> list[Span]:
    spans = []
    start = bundle.find(MARK)
    while start >= 0:
        header, end = HEADER.match(bundle, start), bundle.find(END, start)
        if (
            not header
            or end < 0
            or header.group(1, 2) != (b"%d" % FORMAT, digest(bundle[header.start(3) : end]))
        ):
            raise DamagedSpan
        name, stock_sha256, budget, skip = (field.decode() for field in header.group(4, 5, 6, 7))
        policy = Policy(int(budget), tuple(filter(None, skip.split(","))))
        current = is_current(name, bundle[header.end() : end].decode("latin-1"), policy)
        spans.append(Span(start, end + len(END), name, stock_sha256, policy, current))
        start = bundle.find(MARK, end + len(END))
    return spans


def named_stock(bundle: bytes) -> str | None:
    """The stock file's hash, from any header that is still whole."""
    header = HEADER.search(bundle)
    return header[5].decode() if header else None


def is_newer_format(bundle: bytes) -> bool:
    number = re.search(re.escape(MARK) + rb"(\d{1,9}):", bundle)
    return number is not None and int(number[1]) > FORMAT


def wait_code(function_name: str, policy: Policy) -> str:
    loop = Path(__file__).with_name("wait_loop.js").read_text("ascii")
    config = json.dumps({"budgetMs": policy.budget_seconds * 1000, "skip": policy.skip, **rules()})
    # The catch lets stock mcode go on if our code can't start.
    return (
        f"try{{const mcodeRetryStock={function_name},mcodeRetryCall=({LOOP}??=(\n{loop})"
        f"(mcodeRetryStock,{config})).wrap(...arguments);if(mcodeRetryCall)return mcodeRetryCall}}catch{{}}"
    )


def is_current(name: str, code: str, policy: Policy) -> bool:
    if name == "lease":
        return code == LEASE_CODE
    function_name = re.match(r"try\{const mcodeRetryStock=([\w$]+)", code)
    return function_name is not None and code == wait_code(function_name[1], policy)


def digest(body: bytes) -> bytes:
    return sha256(body).hexdigest()[:16].encode()
