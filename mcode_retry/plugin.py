"""The mcode plugin that runs our hooks. It holds no code, only a command that starts hooks/run.py."""

import base64
import json
import os
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import hooks
from hooks import PLUGIN_NAME, dispatch, settings
from mcode_retry import __version__, state
from patcher import files
from patcher.errors import Code, Failure, file_errors

INSTALLED, MISSING, OUTDATED, FOREIGN = "installed", "missing", "outdated", "foreign"
MANIFEST = ".minimax-plugin/plugin.json"
MARK = "installed-by-mcode-retry.txt"
# mcode rejects a plugin without an icon. This is one pixel.
ICON = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@dataclass(frozen=True)
class Plugin:
    profile: Path
    state: str
    settings_file: Path
    retries_enabled: bool
    settings_problems: list[str]
    action: str | None = None


def inspect(profile: Path) -> Plugin:
    folder = dispatch.data_folder(profile)
    chosen = settings.Settings(folder)
    return Plugin(
        profile,
        _state(profile),
        Path(folder, settings.FILE_NAME),
        chosen.switches["enabled"],
        chosen.problems,
    )


def install(profile: Path, state_file: Path) -> None:
    folder, scratch = _folder(profile), _scratch(profile)
    with file_errors(folder):
        clear_leftovers(profile)
        try:
            # Built beside `plugins`, so that mcode never sees half of it.
            for name, content in _contents(state_file).items():
                files.write_new(scratch / "new" / name, content)
            files.make_folder(folder.parent)
            if _state(profile) == FOREIGN:
                folder.rename(_aside(profile, len(_moved_aside(profile))))
            elif os.path.lexists(folder):
                folder.rename(scratch / "old")
            (scratch / "new").rename(folder)
        finally:
            clear_leftovers(profile)


def remove(profile: Path) -> bool:
    """Puts back the plugin that ours displaced, if any. Returns whether anything changed."""
    folder, scratch = _folder(profile), _scratch(profile)
    is_ours = _state(profile) in (INSTALLED, OUTDATED)
    with file_errors(folder):
        clear_leftovers(profile)
        if is_ours:
            files.make_folder(scratch)
            folder.rename(scratch / "old")
            shutil.rmtree(scratch)
        if (displaced := _moved_aside(profile)) and not os.path.lexists(folder):
            files.make_folder(folder.parent)
            displaced[-1].rename(folder)
            return True
    return is_ours


def clear_leftovers(profile: Path) -> None:
    shutil.rmtree(_scratch(profile), ignore_errors=True)


def prove(package: Path) -> None:
    """Raises unless that mcode, in a throwaway home, loads the plugin and runs its Stop hook."""
    from patcher import sandbox, selftest

    with sandbox.copy_of(package) as box:
        files.write_new(box.home / "state.json", b'{"unpatched": true}')
        install(box.data, box.home / "state.json")
        data = Path(dispatch.data_folder(box.data))
        files.write_new(data / settings.FILE_NAME, b'{"debug": true}')
        turn = box.run(selftest.TURN, [])
        if (data / dispatch.HEARTBEATS["Stop"]).exists():
            return
    why = "" if turn.returncode == 0 else f" ({selftest.why(turn)})"
    message = f"The mcode in {package} did not run the hooks in a test{why}, so they were not installed."
    raise Failure(
        Code.PLUGIN_NOT_LOADED,
        message,
        "Upgrade mcode-retry, or go without them: mcode-retry patch --no-hooks",
    )


def _folder(profile: Path) -> Path:
    return profile / "plugins" / PLUGIN_NAME


def _scratch(profile: Path) -> Path:
    return files.temporary_for(profile / PLUGIN_NAME)


def _aside(profile: Path, number: int) -> Path:
    return profile / f"{PLUGIN_NAME}.moved-aside{f'.{number}' if number else ''}"


def _moved_aside(profile: Path) -> list[Path]:
    found: list[Path] = []
    while os.path.lexists(path := _aside(profile, len(found))):
        found.append(path)
    return found


def _state(profile: Path) -> str:
    folder = _folder(profile)
    if not os.path.lexists(folder):
        return MISSING
    if not os.path.exists(folder / MARK):
        return FOREIGN
    with suppress(OSError):
        # mcode also rejects a plugin for a link or an oddly named file in it.
        present = {path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()}
        wanted = {folder / name: content for name, content in _contents(state.path()).items()}
        plain = (
            not any(path.is_symlink() or path.stat().st_nlink > 1 for path in present)
            and not folder.is_symlink()
        )
        if plain and present == wanted.keys() and all(path.read_bytes() == wanted[path] for path in present):
            return INSTALLED
    return OUTDATED


def _contents(state_file: Path) -> dict[str, bytes]:
    words = [sys.executable, "-I", "-S", str(Path(hooks.__file__).with_name("run.py")), str(state_file)]
    # If this Python or this tool is gone, the command still succeeds in silence. Exit code 2 would block.
    hook = {"type": "command", "command": f"{shlex.join(words)} 2>/dev/null; exit 0", "timeout": 10}
    if sys.platform == "win32":
        hook["commandWindows"] = " ".join(f'"{word}"' for word in words) + " 2>nul & exit /b 0"
    manifest = {
        "schemaVersion": 1,
        "name": PLUGIN_NAME,
        "version": __version__,
        "description": "Gets failed tool calls retried, and keeps mcode-retry's patch on after updates.",
        "author": "mcode-retry",
        "icon": "icon.png",
        "category": "Code",
        **{key: [] for key in ("exampleQueries", "apps", "mcpServers", "skills")},
        "hooks": ["hooks/hooks.json"],
    }
    return {
        MANIFEST: json.dumps(manifest, indent=2).encode(),
        "hooks/hooks.json": json.dumps(
            {"hooks": {event: [{"hooks": [hook]}] for event in dispatch.EVENTS}}, indent=2
        ).encode(),
        "icon.png": base64.b64decode(ICON),
        MARK: b"`mcode-retry patch` writes this folder, and `mcode-retry unpatch` removes it.\n",
    }
