"""Writing a report's files so that only what timecsl itself wrote is ever replaced or deleted."""

import hashlib
from base64 import b64encode

from timecsl.errors import DamagedError, StoreError
from timecsl.report.formats.paper import FIRST_LINE
from timecsl.storage.folder import Folder

LIST = "report/timecsl-files.json"
PAGE = "report.html"
# How to know a report whose list is damaged, or that has none, as in format version 1.
PAGE_MARK = b"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:;"""
TABLE_MARKS = {
    "report/tables.md": b"# Sweep",
    "report/tables.tex": b"\\documentclass{article}\n\\usepackage[T1]{fontenc}\n\\usepackage[a4paper,",
    "report/table-scores.tex": FIRST_LINE.encode(),
    "report/table-differences.tex": FIRST_LINE.encode(),
}


class OwnFiles:
    """A file is ours while its contents are those that we wrote. Once edited, it is the user's."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        try:
            self.hashes = self._listed() if folder.has(LIST) else self._recognised()
        except (DamagedError, KeyError, TypeError, ValueError):
            self.hashes = self._recognised()

    def write(self, files: dict[str, bytes]) -> None:
        """Write these, and delete our others. Files that are in the way are named once the rest is done."""
        foreign = [name for name in files if name not in self.hashes and self.folder.has(name)]
        fresh = {name: _hash(content) for name, content in files.items() if name not in foreign}
        # Both versions are listed first, so that an interruption disowns nothing.
        self._list([*self.hashes.items(), *fresh.items()])
        for name in fresh:
            self.folder.write(name, files[name])
        for name in self.hashes.keys() - fresh.keys():
            self.folder.delete(name)
        self._list(list(fresh.items()))
        if foreign:
            raise StoreError(
                f"Left as they are in {self.folder}, since timecsl did not write them or they were edited: "
                f"{', '.join(foreign)}. The rest of the report is written. "
                "To get these too, move them away, or give `timecsl report` another --out."
            )

    def _list(self, hashes: list[tuple[str, str]]) -> None:
        self.folder.write_record(LIST, {"files": hashes})

    def _listed(self) -> dict[str, str]:
        listed = {(name, digest) for name, digest in self.folder.read_record(LIST)["files"]}
        # Names come from the folder itself, so that no list can point outside it.
        present = [*self.folder.names(), *(f"report/{name}" for name in (self.folder / "report").names())]
        names = {name for name, _ in listed}.intersection(present)
        return dict(listed & {(name, _hash(self._read(name))) for name in names})

    def _recognised(self) -> dict[str, str]:
        """Without a list, the page is known by its head, and the figures by being in the page."""
        page = self._read(PAGE)
        ours = [PAGE] if PAGE_MARK in page[:400] else []
        ours += [name for name, mark in TABLE_MARKS.items() if self._read(name).startswith(mark)]
        for name in (self.folder / "report").names() if PAGE in ours else ():
            png, pdf = f"report/{name}", f"report/{name.removesuffix('.png')}.pdf"
            if name.endswith(".png") and b'base64,%s"' % b64encode(self._read(png)) in page:
                ours += [png, pdf] if b"Matplotlib pdf backend" in self._read(pdf) else [png]
        return {name: _hash(self._read(name)) for name in ours}

    def _read(self, name: str) -> bytes:
        return self.folder.read(name) if self.folder.has(name) else b""


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
