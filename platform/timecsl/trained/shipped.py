"""The trained models that come with the package."""

import os
from pathlib import Path

from timecsl.storage.folder import Folder

SHIPPED = Path(__file__).with_name("models")


def run_folder(run: str | os.PathLike[str] | Folder) -> Folder:
    """A run's folder, or the shipped model of that name. A run or sweep that is really there comes first."""
    folder = Folder.at(run)
    is_shipped = isinstance(run, str) and run in {path.name for path in SHIPPED.glob("*")}
    if is_shipped and not any(map(folder.has, ("model.json", "run.json", "sweep.json"))):
        return Folder.at(SHIPPED / str(run))
    return folder
