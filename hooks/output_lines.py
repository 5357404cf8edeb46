"""Cuts a program's output down to what the program itself says, in the form that signatures match."""

from __future__ import annotations

# Programs put the cause first or last, so the middle of a long output is not read.
HEAD, TAIL = 8_000, 24_000
TOKEN_ENDS = bytes.maketrans(b"\"'`()[]{}<>,;|", b" " * 14)
WORD_ENDS = bytes.maketrans(b"!#$%&*+-./:=?@\\^_~", b" " * 18)
# A quote after one of these is what another program answered, and no mere value.
BEFORE_ANSWER = ("with ", "returned ", "responded ", "replied ", "said ", "error ", "message ", "status ")
TEST_FAILURE_STARTS = (
    "--- FAIL",
    "FAIL ",
    "FAIL:",
    "FAIL\t",
    "FAILED test",
    "not ok ",
    "(fail)",
    "[  FAILED  ]",
    "\u2716 ",
    "\u2715 ",
)


def shortened(text: str) -> str:
    first, *coloured = (text if len(text) <= HEAD + TAIL else f"{text[:HEAD]}\n{text[-TAIL:]}").split("\x1b[")
    return first + "".join(part.lstrip("0123456789;?")[1:] for part in coloured)


def is_test_run(lines: list[str]) -> bool:
    """A failing test may name or print any error."""
    return any(line.lstrip().startswith(TEST_FAILURE_STARTS) or _is_tally(line) for line in lines)


def own_lines(lines: list[str]) -> list[str]:
    """Drops stack frames, quoted code and logs, usage text, and the depths of an object that Node dumped."""
    has_dump = any(line.startswith("    at ") and line.endswith("{") for line in lines)
    has_diff = any(line.startswith("@@ ") for line in lines)
    kept = []
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        text = line.strip()
        if line.lower().startswith(("usage:", "backtrace:", "stack traceback:")):
            break
        number, bar, _ = (
            text.removeprefix("[error]").lstrip("> ").replace("\t", "|").replace("\u2502", "|").partition("|")
        )
        is_quoted_code = (
            text.startswith(
                ('File "', "at ", "from ", "raise ", "throw ", "# ", "// ", "[SQL: ", "[parameters: ")
            )
            or (previous.lstrip().startswith('File "') and line.startswith("    "))
            or (
                following.strip() and not following.strip(" \t^~") and not line.startswith(("Error", "error"))
            )
            or (has_diff and line[:1] in "+- ")
            or (bar and number.strip().isdigit())
        )
        is_deep_field = line.startswith("    ") and not any(
            key in text for key in ("Error: ", "Error [", "status")
        )
        # The message above says more than a bare 403, which may be a rate limit.
        is_dumped = has_dump and (is_deep_field or text.endswith(": 403,"))
        if text and not (is_quoted_code or is_dumped or _is_server_log(text)):
            kept.append(line)
    return kept


def without_values(line: str) -> str:
    """Drops a value that a sentence quotes, as in `no app with label 'throttling'`."""
    for quote in "'\"":
        parts = line.split(quote)
        for index in range(1, len(parts) - 1, 2):
            before = parts[index - 1]
            if (
                before.endswith(" ")
                and before[-2:-1].isalpha()
                and not before.lower().endswith(BEFORE_ANSWER)
            ):
                parts[index] = ""
        line = quote.join(parts)
    return line


def words_of(line: str) -> str:
    encoded = line.lower().replace("\\n", " ").replace("i/o", "io").encode("utf-8", "replace")
    kept = []
    for token in encoded.translate(TOKEN_ENDS).split():
        if token.startswith(b"http/"):
            kept.append(b"http")
        elif b"://" in token:
            kept.append(b"url")
        elif not _is_name(token):
            kept.append(token)
    return f" {b' '.join(b' '.join(kept).translate(WORD_ENDS).split()).decode()} "


def _is_name(token: bytes) -> bool:
    """A path, `file.c:429`, an option or a test's name, whose words say nothing about the failure."""
    name, _, rest = token.partition(b":")
    is_location = token.isascii() and (b"/" in token or (b"." in name and rest[:1].isdigit()))
    is_setting = name.rstrip(b".").endswith(b"_timeout") and not any(
        word in name for word in (b"err", b"gateway")
    )
    is_file = name.endswith((b".json", b".txt", b".md", b".log", b".yaml", b".yml", b".html", b".py", b".ts"))
    return is_location or is_file or is_setting or token.startswith((b"--", b"test_"))


def _is_tally(line: str) -> bool:
    """As in "3 passed, 1 failed" or "2 examples, 1 failure"."""
    if not any(word in line for word in (" pass", " assertions", " examples", " tests", " step")):
        return False
    words = line.lower().replace(",", " ").replace("(", " ").split()
    counted = {word[:4] for count, word in zip(words, words[1:], strict=False) if count.isdigit()}  # noqa: RUF007
    return not counted.isdisjoint(("fail", "unde")) and len(counted) > 1


def is_diagnostic(line: str) -> bool:
    """A compiler's or linter's, as in `main.go:503:16: cannot use`. Ruby's `a.rb:2:in` is not one."""
    location, _, message = line.lstrip().partition(" ")
    name, row, column, *_ = [*location.split(":"), "", ""]
    has_extension = "." in name and name.rpartition(".")[2].isalpha()
    return has_extension and row.isdigit() and column != "in" and bool(message) and "://" not in message


def _is_server_log(line: str) -> bool:
    """A line of syslog or of an access log, which the command has only passed on."""
    words = line.split(maxsplit=5)
    is_syslog = (
        len(words) == 6 and words[1].isdigit() and words[2].count(":") == 2 and words[4].endswith("]:")
    )
    return is_syslog or (" - - [" in line and '] "' in line)
