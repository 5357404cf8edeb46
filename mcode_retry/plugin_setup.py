"""Brings the plugin into, or out of, every profile."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mcode_retry import plugin
from mcode_retry import state as stored
from mcode_retry.plugin import Plugin


def install_in(
    profiles: list[Path], state: stored.State, prove: Callable[[], None], by_hand: bool, dry_run: bool
) -> list[Plugin]:
    plugins = {profile: plugin.inspect(profile) for profile in profiles}
    # Unasked, neither displace a plugin nor bring back one that the user has deleted.
    to_install = [
        profile
        for profile, each in plugins.items()
        if each.state == plugin.OUTDATED
        or (each.state != plugin.INSTALLED and by_hand)
        or (each.state == plugin.MISSING and str(profile) not in state.profiles)
    ]
    if dry_run:
        plugins |= {profile: replace(plugins[profile], action="would install") for profile in to_install}
        return list(plugins.values())
    for profile in profiles:
        plugin.clear_leftovers(profile)
    if to_install:
        prove()
    state.profiles = [str(profile) for profile in profiles]
    for profile in to_install:
        action = "displaced another" if plugins[profile].state == plugin.FOREIGN else "installed"
        plugin.install(profile, stored.path())
        plugins[profile] = replace(plugin.inspect(profile), action=action)
    return list(plugins.values())


def remove_from(profiles: list[Path], dry_run: bool) -> list[Plugin]:
    """Returns those that it changed."""
    if dry_run:
        ours = (
            each
            for each in map(plugin.inspect, profiles)
            if each.state in (plugin.INSTALLED, plugin.OUTDATED)
        )
        return [replace(each, action="would remove") for each in ours]
    return [
        replace(plugin.inspect(profile), action="removed") for profile in profiles if plugin.remove(profile)
    ]
