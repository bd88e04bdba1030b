"""What the user chooses about a report, and how words such as `timecsl,data.sigma=0.3` name settings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from timecsl.errors import ConfigError
from timecsl.report.setting import Setting

PATH_KEYS = ("data.path", "trained_on.path")
MOST_LISTED = 6


@dataclass(frozen=True, kw_only=True)
class Choices:
    reference: str | None = None  # the setting that the others are compared with
    columns: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)  # for settings and columns
    show: Sequence[str] = ()  # the settings that the figures draw
    pdf: bool = False


def matched_keys(setting: Setting, selector: str) -> list[str]:
    """The keys that a selector's values or `KEY=VALUE`s name, or none unless the setting has them all."""
    # A spec names a class as FOLDER/FILE.py:CLASS, and a run as FILE:CLASS.
    words = {re.sub(r"[^=]*?(\w+)\.py:", r"\1:", word.strip()) for word in selector.split(",")}
    found = {key: words & _spellings(key, value) for key, value in setting.keys.items()}
    return [key for key in found if found[key]] if set().union(*found.values()) == words else []


def _spellings(key: str, value: object) -> set[str]:
    values = {str(value), PurePath(str(value)).name} if key in PATH_KEYS else {str(value)}
    return values | {f"{key}={text}" for text in values}


def selected(settings: Sequence[Setting], selector: str, option: str) -> list[Setting]:
    found = [setting for setting in settings if matched_keys(setting, selector)]
    if not found:
        listed = "; ".join(map(selector_of, settings[:MOST_LISTED]))
        raise ConfigError(f"{option} {selector} fits no setting. They begin with {listed}.")
    return found


def selector_of(setting: Setting) -> str:
    return ",".join(f"{key}={value}" for key, value in setting.keys.items())


def shorten_paths(settings: Sequence[Setting]) -> None:
    """A heading needs only the last part of a path, if that tells the paths apart."""
    for key in PATH_KEYS:
        paths = {setting: str(setting.keys[key]) for setting in settings if setting.keys.get(key)}
        if len({PurePath(path).name for path in paths.values()}) == len(set(paths.values())):
            for setting, path in paths.items():
                setting.names[key] = PurePath(path).name


def rename(settings: Sequence[Setting], names: Mapping[str, str]) -> None:
    """A name stands for the keys that its selector gives. A longer selector beats a shorter one."""
    for selector in sorted(names, key=lambda selector: selector.count(",")):
        for setting in selected(settings, selector, "--name"):
            first, *others = matched_keys(setting, selector)
            setting.names |= {first: names[selector]} | dict.fromkeys(others, "")
