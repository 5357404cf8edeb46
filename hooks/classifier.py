"""Decides whether the text of a failure names a cause that passes.

Terminal phrases beat all. Otherwise the last line that says anything decides, since programs end
with what stopped them.
"""

from __future__ import annotations

from hooks import output_lines, signatures

PERMANENT = "permanent"
LABEL_WORDS, LAST_LINES = 8, 3
# The other 5xx say that the server can never do it or that its certificate is bad, or are not HTTP's.
SERVER_STATUSES = (500, 502, 503, 507, 520, 521, 523, 527, 529, 530, 598, 599)


def classify(text: str, command: str = "", is_remote: bool = False) -> str | None:
    """The kind of cause, such as "rate limit", or None if waiting won't help.

    `is_remote` says that the text is known to come from a network client or a remote tool.
    """
    text = output_lines.shortened(text)
    all_lines, context = text.splitlines(), f"{text} {command}"
    if output_lines.is_test_run(all_lines):
        return None
    uses_network = is_remote or _has(context.lower(), signatures.NETWORK_CONTEXT)
    own = output_lines.own_lines(all_lines)
    said = own if uses_network else [output_lines.without_values(line) for line in own]
    lines = [output_lines.words_of(line) for line in said if not output_lines.is_diagnostic(line)]
    whole = "".join(lines)
    if _has(whole, signatures.TERMINAL) or _is_unpaid_quota(whole):
        return None
    addresses = " ".join([*own, command]).lower().replace(".socket", "")  # a class, not a .sock file
    # A traceback may show the host only in the code that it quotes.
    is_local = "localhost:" in text or _has(addresses, signatures.THIS_MACHINE)
    judge = _LineJudge(whole)
    if is_local and judge.could_not_connect():
        return None
    if not uses_network and (len(lines) < len(own) or judge.mistakes):
        return None  # a compiler or a data tool, which also quotes its input in ways that we don't know
    names_server = is_remote or _has(context, signatures.SIGNS_OF_SERVER)
    for index in reversed(range(len(lines))):
        kind = judge.kind_of(lines[index])
        if kind == PERMANENT:
            return None
        if kind and (names_server or _reads_as_report(lines[index], lines[index + 1 :])):
            return kind
    return _vague_kind(lines, whole) if uses_network and not is_local else None


def _kind_of_status(status: int) -> str:
    if status == 429:
        return "rate limit"
    if status in (408, 504, 522, 524):
        return "timeout"
    return "server error" if status in SERVER_STATUSES else PERMANENT


class _LineJudge:
    def __init__(self, whole: str) -> None:
        self.retrying = _present(signatures.RETRYING, whole)
        self.mistakes = _present(signatures.MISTAKES, whole)
        self.refused = _present(signatures.REFUSED, whole)
        self.other_endings = _present(signatures.OTHER_ENDINGS, whole)
        self.strong = [
            (kind, phrase) for kind, each in signatures.STRONG.items() for phrase in _present(each, whole)
        ]

    def could_not_connect(self) -> bool:
        """Some clients hide a refusal behind a bare "Connection error"."""
        causes = {phrase for _, phrase in self.strong}
        return bool(self.refused or (causes and causes <= signatures.NO_REASON_GIVEN))

    def kind_of(self, line: str) -> str | None:
        if _has(line, self.retrying) and signatures.LAST_RETRY not in line:
            return None
        if _has(line, self.mistakes):
            return PERMANENT
        strong = next((kind for kind, phrase in self.strong if phrase in line), None)
        status = _status_in(line)
        by_status = _kind_of_status(status) if status else None
        # Some services send their limits as 400 or 403.
        if by_status == PERMANENT and not (status in (400, 403) and strong in ("quota", "rate limit")):
            return PERMANENT
        if strong in ("quota", "rate limit") or (strong and not by_status):
            return strong
        if by_status or _has(line, self.refused):
            return by_status or "network error"
        return PERMANENT if _has(line, self.other_endings) else None


def _reads_as_report(line: str, later: list[str]) -> bool:
    """With no server in sight, a mention counts only under an error's label, or as the last word."""
    label = f" {' '.join(line.split()[:LABEL_WORDS])} "
    if _has(label, signatures.FAILURE_WORDS) or label.startswith(" code "):
        return True
    is_last_word = len(later) < LAST_LINES or _has(line, signatures.FAILURE_WORDS)
    return is_last_word and not any(
        _has(each, signatures.FAILURE_WORDS)
        for each in later[:50]
        if not each.startswith(signatures.TASK_RUNNERS)
    )


def _vague_kind(lines: list[str], whole: str) -> str | None:
    for kind, phrases in signatures.VAGUE.items():
        present = _present(phrases, whole)
        for line in lines:
            if (
                _has(line, present)
                and _has(line, signatures.FAILURE_WORDS)
                and not _has(line, signatures.RETRYING)
            ):
                return kind
            if line.endswith(signatures.VAGUE_LAST_WORDS[kind]):
                return kind
    return None


def _status_in(line: str) -> int | None:
    words = line.split()
    failed = None
    for index in reversed(range(len(words))):
        number = words[index].removeprefix("e")  # as in npm's E429
        if len(number) != 3 or not "400" <= number <= "599" or not (number.isascii() and number.isdigit()):
            continue
        before, after = ["", "", *words[max(0, index - 2) : index]][-2:], words[index + 1 : index + 4]
        if (after and after[0] in signatures.UNITS) or "expected" in before or "exit" in before:
            continue
        if failed is None:
            failed = _has(line, signatures.FAILURE_WORDS)
        following = f" {' '.join(after)} "
        if (
            before[1] in signatures.BEFORE_STATUS
            or (index == 0 and following.startswith(signatures.ERROR_BODY_STARTS))
            or (before[1] == "code" and before[0] in ("status", "http", "response"))
            or (
                failed
                and (before[1] in signatures.BEFORE_STATUS_IF_FAILED or before[1].endswith("responseerror"))
            )
            or (before[1] != "line" and following.startswith(tuple(signatures.AFTER_STATUS)))
        ):
            return int(number)
    return None


def _is_unpaid_quota(whole: str) -> bool:
    # One wording serves an empty account and a limit that resets. Only the second names a wait or a metric.
    return " your plan and billing " in whole and not _has(
        whole, (" retry in ", " quota exceeded for ", " resource exhausted ")
    )


def _present(phrases: list[str], whole: str) -> list[str]:
    """Few phrases occur at all, which keeps the work for each line small."""
    return [phrase for phrase in phrases if phrase in whole]


def _has(text: str, phrases: list[str] | tuple[str, ...]) -> bool:
    return any(phrase in text for phrase in phrases)
