"""Files that a user asks for by name. None replaces anything unless they say so."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from timecsl.errors import ConfigError, StoreError


def checked_outputs(
    outputs: Mapping[str, str | os.PathLike[str] | None], source: object, *, force: bool
) -> dict[str, Path]:
    """Return the path of each option that was given, once it is clear that writing there loses nothing.

    Args:
        outputs: Options, such as `--out`, and their values.
        source: What is read. It is never written to, even with `force`.
        force: Replace existing files, follow links, and write into pipes and devices.
    """
    paths = {option: Path(value).expanduser() for option, value in outputs.items() if value is not None}
    if len({os.path.realpath(path) for path in paths.values()}) < len(paths):
        raise ConfigError(f"{' and '.join(paths)} need a name each.")
    for option, path in paths.items():
        if isinstance(source, str | os.PathLike):
            _require_apart(option, path, Path(source).expanduser())
        if path.is_dir():
            raise ConfigError(f"{option}: {path} is a folder. Give a file's name.")
        if os.path.lexists(path) and not force:
            raise ConfigError(
                f"{option}: {path} exists. Choose another name, or add --force to write over it."
            )
    return paths


def write_output(path: Path, parts: Iterable[bytes], *, force: bool) -> None:
    """Write a file whole or not at all. A link, a pipe or a device stays what it is, and gets the content."""
    from timecsl.storage.folder import Folder  # loads Arrow, which the checks above can do without

    if os.path.lexists(path) and not force:
        raise StoreError(f"{path} appeared meanwhile, and was left as it is.")
    if path.exists() and not path.is_file():
        try:
            with path.open("wb") as stream:
                stream.writelines(parts)
        except OSError as error:
            raise StoreError(f"Cannot write {path}: {error}") from error
    else:
        target = Path(os.path.realpath(path))
        Folder.at(target.parent).write_parts(target.name, parts)


def _require_apart(option: str, path: Path, source: Path) -> None:
    if not source.exists():
        raise ConfigError(f"No file {source}.")
    inputs = source.rglob("*") if source.is_dir() else [source]
    if source.is_dir() and Path(os.path.realpath(path.parent)).is_relative_to(source.resolve()):
        raise ConfigError(f"{option} is inside {source}, the folder that is read. Choose a name outside it.")
    if path.exists() and any(file.exists() and file.samefile(path) for file in inputs):
        raise ConfigError(f"{option} is the meter file itself, {source}. Choose another name.")
