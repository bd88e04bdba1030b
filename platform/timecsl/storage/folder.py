"""Folders of files, local or on S3. Every write is atomic, so a file is either whole or absent."""

import json
import os
import posixpath
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pyarrow import ArrowException, fs

from timecsl.errors import DamagedError, StoreError

# Stamped on every JSON record. Raise it, with a migration, when a layout or a key's meaning changes.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Folder:
    filesystem: fs.FileSystem
    path: str

    @classmethod
    def at(cls, location: "str | os.PathLike[str] | Folder") -> "Folder":
        if isinstance(location, Folder):
            return location
        if "://" not in str(location):
            return cls(fs.LocalFileSystem(), str(Path(location).expanduser().resolve()))
        address, mark, options = str(location).partition("?")
        try:
            filesystem, path = fs.FileSystem.from_uri(quote(address, safe=":/@%") + mark + options)
        except (ArrowException, OSError) as error:
            raise StoreError(f"Cannot open {location}: {error}") from error
        return cls(filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.filesystem, posixpath.join(self.path, name))

    def __str__(self) -> str:
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def has(self, name: str) -> bool:
        return self.size(name) is not None

    def size(self, name: str) -> int | None:
        """A file's bytes, or None if there is no such file."""
        try:
            return self.filesystem.get_file_info((self / name).path).size
        except OSError as error:
            raise StoreError(f"Cannot reach {self / name}: {error}") from error

    def require_absent(self, *names: str) -> None:
        for name in names:
            if self.has(name):
                raise StoreError(f"{self / name} would be overwritten. Choose another --out.")

    def names(self) -> list[str]:
        try:
            entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        except OSError as error:
            raise StoreError(f"Cannot list {self}: {error}") from error
        return sorted(entry.base_name for entry in entries if not entry.base_name.startswith("."))

    def read(self, name: str) -> bytes:
        try:
            with self.filesystem.open_input_stream((self / name).path, compression=None) as stream:
                return stream.read()
        except OSError as error:
            raise StoreError(f"Cannot read {self / name}: {error}") from error

    def write(self, name: str, content: bytes) -> None:
        self.write_parts(name, [content])

    def write_parts(self, name: str, parts: Iterable[bytes]) -> None:
        target = self / name
        try:
            if self.is_local:
                _replace_file(Path(target.path), parts)
            else:
                content = b"".join(parts)  # first, as closing the stream publishes whatever it holds
                with self.filesystem.open_output_stream(target.path, compression=None) as stream:
                    stream.write(content)
        except (FileExistsError, NotADirectoryError) as error:
            raise StoreError(f"Cannot write {target}: part of that path is a file, not a folder.") from error
        except OSError as error:
            raise StoreError(f"Cannot write {target}: {error}") from error

    def delete(self, name: str) -> None:
        if self.has(name):
            self.filesystem.delete_file((self / name).path)

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n")

    def write_record(self, name: str, record: dict[str, Any]) -> None:
        self.write_json(name, {"format_version": FORMAT_VERSION, **record})

    def read_record(self, name: str) -> dict[str, Any]:
        return self.read_versioned(name)[0]

    def read_versioned(self, name: str) -> tuple[dict[str, Any], int]:
        try:
            record = json.loads(self.read(name))
            version = int(record.pop("format_version"))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedError(f"{self / name} is damaged, or timecsl did not write it: {error!r}") from error
        require_known_format(version, str(self / name))
        return record, version


def require_known_format(version: int, place: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{place} has format version {version}, but timecsl reads up to {FORMAT_VERSION}. Upgrade it."
        )


def _replace_file(path: Path, parts: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
