"""Finds this user's mcode installs, without starting any package manager."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from patcher import places, profiles
from patcher.errors import Code, Failure

PACKAGE_NAME = "@minimax-ai/code"
# How the shims of npm (Windows), pnpm and Yarn, and hand-written wrappers, name their target.
SHIM_TARGET = re.compile(
    r"""(?:cmd-shim-target=|["'])([^"'\n]*@minimax-ai[/\\]code)[/\\]|(\S*@minimax-ai/code)/"""
)
SHIM_FOLDER = re.compile(r"^(\$basedir\w*|%~?dp0%?)")
# Their shims choose a target only when they run.
MANAGERS_WITH_SHIMS = {"mise": places.MISE, "asdf": places.ASDF, "volta": places.VOLTA}


@dataclass(frozen=True)
class Install:
    path: Path
    kind: str
    version: str | None
    active: bool
    """Whether `mcode` starts this one."""


def find_all(others: Iterable[Path] = ()) -> list[Install]:
    """Every install in the table of places, on PATH or among `others`; the active one first."""
    kinds: dict[Path, str] = {}
    for kind, path in [*_in_known_places(), *(("other", path) for path in [*_on_path(), *others])]:
        if version_of(path):
            kinds.setdefault(path.resolve(), kind)
    active = _active(kinds)
    found = [Install(path, kind, version_of(path), path == active) for path, kind in kinds.items()]
    found += [
        Install(app, places.DESKTOP_APP.kind, None, False) for app in places.matches(places.DESKTOP_APP)
    ]
    return sorted(found, key=lambda install: not install.active)


def at(path: Path) -> Install:
    """The install that `path` names: its command, its package, a file in that, or its prefix."""
    package = package_of(Path(os.path.expanduser(path)).absolute())
    if package is None:
        recovery = "Give --path the `mcode` command or the folder of the @minimax-ai/code package."
        raise Failure(Code.MCODE_NOT_FOUND, f"There is no mcode at {path}.", recovery, {"path": str(path)})
    return next(install for install in find_all([package]) if install.path == package)


def none_found() -> Failure:
    recovery = "Install it (`npm install -g @minimax-ai/code`), or name it with --path."
    return Failure(Code.MCODE_NOT_FOUND, "No mcode was found on PATH or in any usual place.", recovery)


def obstacle(install: Install) -> Failure | None:
    """Why this install can never be patched."""
    if install.kind == places.DESKTOP_APP.kind:
        reason = "The desktop app is a signed archive."
    elif "/nix/store/" in install.path.as_posix():
        reason = "The Nix store is read-only."
    else:
        return None
    return Failure(
        Code.UNPATCHABLE, reason, "For long tasks, install mcode with npm or its official installer."
    )


def version_of(package: Path) -> str | None:
    """The release in that folder, if it holds mcode."""
    try:
        manifest = json.loads((package / "package.json").read_bytes())
        return str(manifest["version"]) if manifest["name"] == PACKAGE_NAME else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def package_of(path: Path) -> Path | None:
    if not os.path.exists(path):
        return None
    path = path.resolve()
    candidates = [path, *path.parents[:2]]
    if path.is_dir():
        candidates += [*_current_release(path), *(path / package for package in places.NPM_PREFIX)]
    else:
        candidates += [
            *_shim_targets(path),
            *_current_release(path.parent),
            *_current_release(path.parent.parent),
        ]
    return next((folder.resolve() for folder in candidates if version_of(folder)), None)


def _in_known_places() -> Iterator[tuple[str, Path]]:
    for root in places.expand(places.INSTALLER_ROOTS):
        yield from (("installer", package) for package in _current_release(root))
    for data in profiles.find_all():
        yield from (("daemon", package) for package in _current_release(data / places.DAEMON_ROOT))
    for place in places.PLACES:
        yield from ((place.kind, package) for package in places.matches(place))
    # npm's default prefix is wherever Node is.
    if node := shutil.which("node"):
        for prefix in Path(node).resolve().parents[:2]:
            yield from (("npm", prefix / package) for package in places.NPM_PREFIX)


def _current_release(root: Path) -> list[Path]:
    try:
        key = (root / "current").read_text("utf-8-sig").strip()
    except (OSError, ValueError):
        return []
    return [root / "releases" / key / package for package in places.NPM_PREFIX]


def _shim_targets(shim: Path) -> Iterator[Path]:
    try:
        with shim.open("rb") as file:
            text = os.fsdecode(file.read(8192))
    except (OSError, ValueError):
        return
    for match in SHIM_TARGET.finditer(text):
        target = SHIM_FOLDER.sub(".", match[1] or match[2]).replace("\\", "/")
        yield shim.parent / os.path.expanduser(os.path.expandvars(target))


def _on_path() -> Iterator[Path]:
    for folder in os.get_exec_path():
        command = shutil.which("mcode", path=folder)
        if command and (package := package_of(Path(command))):
            yield package


def _active(kinds: dict[Path, str]) -> Path | None:
    command = shutil.which("mcode")
    if command is None:
        return None
    if package := package_of(Path(command)):
        return package
    for manager, roots in MANAGERS_WITH_SHIMS.items():
        if any(Path(command).is_relative_to(root) for root in places.expand(roots)):
            managed = [path for path, kind in kinds.items() if kind == manager]
            return managed[0] if len(managed) == 1 else None
    return None
