"""What a shell command is for, as far as its words tell."""

from __future__ import annotations


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


LAUNCHERS = _names("npx uvx")
WRAPPERS = LAUNCHERS | _names("""
    sudo env time timeout nice nohup command exec xargs do then else if while until ! bash sh
""")
IDLE = _names("sleep wait echo printf date true : cd set export for done fi exit start-sleep")
# What these print is the content of files, so it can mention any error.
LOCAL = IDLE | _names("""
    cat bat head tail less more grep egrep fgrep zgrep zcat rg ag sed awk jq yq cut sort uniq wc tr tee nl
    diff cmp ls find fd stat file test [ [[ false strings xxd od column journalctl dmesg man which mkdir rm
    touch chmod tar unzip gcc g++ cc clang rustc javac tsc ruff mypy pyright flake8 pylint eslint shellcheck
    sqlite3 json.tool join paste iconv patch comm sha256sum md5sum base64 m4 bc prettier black bandit
    knip
""")
CHECKER_NAMES = ("lint", "spell", "fmt", "style", "doctest", "jest", "mocha", "rspec", "phpunit")
HTTP_CLIENTS = _names("curl wget http https httpie xh curlie lynx w3m")
CLIENTS = HTTP_CLIENTS | _names("""
    git gh glab hg apt apt-get apk dnf yum pacman brew pip pipx uv poetry conda mamba micromamba npm pnpm
    yarn bun cargo rustup go gem bundle composer mvn gradle docker podman skopeo kubectl helm terraform aws
    gcloud gsutil az rclone rsync scp sftp aria2c twine hf huggingface-cli psql mysql redis-cli grpcurl
    deno crane oras s3cmd mc tofu svn lftp yt-dlp pdm pipenv
""")
REMOTE_ACTIONS = _names("clone fetch pull push ls-remote submodule lfs remote incoming outgoing")
RUNS_SCRIPTS = _names("run test exec start")
CHANGES = _names("""
    post put patch delete push publish upload deploy apply create merge comment send release insert update
    write add remove edit set submit close cp mv sync scp rsync destroy mutation
""")
READS = _names("""
    get list ls view show describe status search find query read fetch download inspect clone pull diff api
    select lookup check init plan repo submodule
""")
SENDS_DATA = ("--data", "--json", "--form", "--upload-file", "--post-", "--body-", "--method=", "--request=")
GH_FIELDS = ("-f", "-F", "--field", "--raw-field", "--input")
CONTENT_CLIENTS = HTTP_CLIENTS | _names("gh glab kubectl psql mysql redis-cli")
INSTALLERS = _names("""
    apt apt-get apk dnf yum pacman brew pip uv poetry conda npm pnpm yarn bun cargo go gem bundle composer
""")
SEPARATORS = str.maketrans(dict.fromkeys("&;()`", "\n") | dict.fromkeys("\"'{}", " "))


class Step:
    """One simple command of a command line."""

    def __init__(self, words: list[str], reads_pipe: bool, is_fetched: bool) -> None:
        self.reads_pipe, self.is_fetched = reads_pipe, is_fetched
        self.program = words[0].rpartition("/")[2].lower().removesuffix(".exe")
        if self.program.startswith(("python", "pip", "wget")):
            self.program = self.program.rstrip("0123456789.")
        self.arguments = words[1:]
        if self.program == "python" and self.arguments[:1] == ["-m"] and self.arguments[1:]:
            self.program, self.arguments = self.arguments[1], self.arguments[2:]

    @property
    def is_local(self) -> bool:
        if self.program not in ("git", "hg"):
            is_checker = "." not in self.program and any(part in self.program for part in CHECKER_NAMES)
            return self.program in LOCAL or is_checker
        pairs = zip(["", *self.arguments], self.arguments, strict=False)
        action = next((word for before, word in pairs if word[0] != "-" and before not in ("-C", "-c")), "")
        return action not in REMOTE_ACTIONS

    @property
    def is_client(self) -> bool:
        shows_logs = any(
            word.endswith((".log", "/logs")) or word.startswith(("--log-f", "logs")) or word == "--log"
            for word in self.arguments
        )
        runs_script = not RUNS_SCRIPTS.isdisjoint(self.arguments[:1]) and self.program != "gh"
        return self.program in CLIENTS and not (self.is_local or shows_logs or runs_script)

    @property
    def changes_remote(self) -> bool:
        """Whether it says that it changes something on a server."""
        if self.is_local:
            return False
        if self.program in INSTALLERS:
            return any(word.endswith(("publish", "push", "deploy", "release")) for word in self.arguments)
        if self.program in HTTP_CLIENTS:
            return any(map(self._sends, self.arguments))
        has_fields = self.program == "gh" and any(word in GH_FIELDS for word in self.arguments)
        return has_fields or not CHANGES.isdisjoint(self._verbs)

    @property
    def only_reads(self) -> bool:
        is_fetcher = self.program in HTTP_CLIENTS | INSTALLERS or not READS.isdisjoint(self._verbs)
        return self.is_client and is_fetcher and not self.changes_remote

    @property
    def _verbs(self) -> set[str]:
        words = [self.program, *(word for word in self.arguments if "/" not in word)]
        return {word.lower().removeprefix("-x").strip("-").partition("-")[0] for word in words}

    def _sends(self, word: str) -> bool:
        if word.lower().endswith(("post", "put", "patch", "delete")) and "/" not in word and word[:2] != "--":
            return True
        if word.startswith("--"):
            return word.startswith(SENDS_DATA)
        if word.startswith("-"):
            return self.program == "curl" and word[1:].isalpha() and any(flag in word for flag in "dFT")
        return self.program not in ("curl", "wget") and "=" in word and "/" not in word and "==" not in word


def steps(command: str) -> list[Step]:
    found = []
    text = _without_quoted_separators(command[:8192]).replace("||", ";")
    for line in text.translate(SEPARATORS).splitlines():
        for position, part in enumerate(line.split("|")):
            words = part.split()
            start = 0
            while start < len(words) and _comes_before_program(words[start]):
                start += 1
            if words[start:] and not words[start].startswith("#"):
                is_fetched = not LAUNCHERS.isdisjoint(words[:start])
                found.append(Step(words[start:], reads_pipe=position > 0, is_fetched=is_fetched))
    return found


def shows_content(command_steps: list[Step]) -> bool:
    """Whether the output may hold a file, a page or a record, and so any words."""
    return any(
        step.program in CONTENT_CLIENTS
        or (step.is_local and not step.reads_pipe and step.program not in IDLE)
        for step in command_steps
    )


def hides_exit_code(command: str) -> bool:
    text = _without_quoted_separators(command[:8192].strip())
    return any(mark in text for mark in "|;\n")


def _comes_before_program(word: str) -> bool:
    return (
        word in WRAPPERS or "=" in word or word[0] in "-<>$" or word.rstrip("smh.").replace(".", "").isdigit()
    )


def _without_quoted_separators(command: str) -> str:
    """So that `grep 'a|b'` is one step. A quoted script or substitution keeps its steps."""
    command = command.replace("\\\n", " ").replace(">&", ">")
    if "sh -" in command or not ("'" in command or '"' in command):
        return command
    characters, quote = [], ""
    for index, character in enumerate(command):
        if character in "'\"" and quote in ("", character):
            quote = "" if quote else character
        substitutes = quote == '"' and command[index - 1 : index + 1] == "$("
        characters.append(" " if quote and character in "|&;()`\n" and not substitutes else character)
    return "".join(characters)
