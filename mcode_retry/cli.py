"""The command line. Each command imports its own code, so that the quick ones stay quick."""

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from mcode_retry import __version__, output, sudo
from patcher.errors import Code, Failure, file_errors

if TYPE_CHECKING:
    from mcode_retry.report import Report

TO_DO, WRONG_USAGE, FAILED, CANCELLED = 1, 2, 3, 130
Given = TypeVar("Given")
Parsed = TypeVar("Parsed")

app = typer.Typer(
    help="Make MiniMax Code (mcode) wait out spent quotas and outages instead of dying.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and write nothing.")]
OnlyPath = Annotated[
    Path | None,
    typer.Option("--path", readable=False, help="Only this install: its mcode command or its folder."),
]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="mcode-retry")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mcode-retry {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def patch(
    path: OnlyPath = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="How long a turn may wait, such as 8h. At first 6h; remembered."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="Don't wait for: quota, credits, rate_limit, overloaded, server, timeout or network. "
            "Remembered; `none` clears it.",
        ),
    ] = None,
    hooks: Annotated[
        bool | None,
        typer.Option(
            "--hooks/--no-hooks", show_default=False, help="Install the hooks. At first on; remembered."
        ),
    ] = None,
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Skip the test on a copy of mcode.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Only look. Exit 1 if there is something to do.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Patch every mcode install, and install the hooks."""
    with _errors(as_json), sudo.as_invoking_user():
        if check:
            if budget is not None or skip or hooks is not None:
                message = "--check only looks, so it can't set --budget, --skip or --hooks."
                raise Failure(Code.USAGE, message, "Run them as two commands.")
            from mcode_retry.commands import status as looking

            _show(looking.check(_absolute(path)), as_json)
        from mcode_retry.commands import patch as patching
        from patcher import policy

        request = patching.Request(
            path=_absolute(path),
            budget_seconds=_parsed("--budget", policy.parse_budget, budget),
            skip=_parsed("--skip", policy.parse_skip, skip or None),
            hooks=hooks,
            verify=not no_verify,
            dry_run=dry_run,
            progress=output.say,
        )
        _show(patching.patch(request), as_json)


@app.command()
def unpatch(path: OnlyPath = None, dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Give back stock mcode, and remove the hooks."""
    from mcode_retry.commands import unpatch as unpatching

    with _errors(as_json), sudo.as_invoking_user():
        _show(unpatching.unpatch(_absolute(path), dry_run, output.say), as_json)


@app.command()
def status(path: OnlyPath = None, as_json: AsJson = False) -> None:
    """Show installs, hooks, running mcode and who is waiting."""
    from mcode_retry.commands import status as looking

    with _errors(as_json), sudo.as_invoking_user():
        _show(looking.status(_absolute(path)), as_json)


@app.command()
def log(
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only the last 12h, say.")] = None,
    as_json: AsJson = False,
) -> None:
    """List past waits: cause, length and outcome."""
    from mcode_retry import render
    from mcode_retry.commands import log as listing
    from patcher import policy

    with _errors(as_json), sudo.as_invoking_user():
        result = listing.log(_parsed("--since", policy.parse_duration, since))
    if as_json:
        output.print_json(result)
    else:
        output.print_lines(render.log_lines(result))


@app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="mcode's arguments.")
    ] = None,
) -> None:
    """Patch if need be, then become mcode."""
    from mcode_retry.commands import run as running

    with _errors(as_json=False):
        running.run(arguments or [], output.say)


@app.command(hidden=True)
def repatch(package: Annotated[Path | None, typer.Argument()] = None) -> None:
    """What the hooks start after an update."""
    from mcode_retry.commands import patch as patching

    with _errors(as_json=False):
        patching.repatch(package)


@contextmanager
def _errors(as_json: bool) -> Iterator[None]:
    try:
        try:
            yield
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            with file_errors(Path(error.filename or Path.home())):
                raise
    except Failure as failure:
        if as_json:
            output.print_json({"ok": False, "error": failure})
        else:
            output.print_failure(failure)
        raise typer.Exit(WRONG_USAGE if failure.code == Code.USAGE else FAILED) from None
    except KeyboardInterrupt:
        raise typer.Exit(CANCELLED) from None


def _show(report: "Report", as_json: bool) -> None:
    if as_json:
        output.print_json(report)
    else:
        from mcode_retry import render

        output.print_lines(render.report_lines(report))
        if report.error:
            output.print_failure(report.error)
    raise typer.Exit(FAILED if report.error else 0 if report.ok else TO_DO)


def _parsed(option: str, parse: Callable[[Given], Parsed], value: Given | None) -> Parsed | None:
    try:
        return None if value is None else parse(value)
    except ValueError as error:
        raise Failure(Code.USAGE, f"Bad value for {option}.", f"{error}.") from None


def _absolute(path: Path | None) -> Path | None:
    if path is None:
        return None
    on_path = None if os.path.exists(path) else shutil.which(path)
    return Path(on_path or os.path.expanduser(path)).absolute()
