"""Calibrate a run of the `europe` recipe in unseen homes, and put it in the package.

python benchmarks/ship_europe.py RUN HOME.parquet ...
"""

import sys
from dataclasses import replace
from pathlib import Path

from unseen_homes import fit_range, pairs_of, read_home, simulated_pairs

import timecsl
from timecsl.storage.folder import Folder
from timecsl.trained.calibration import Calibration, Familiarity
from timecsl.trained.saved import save_model
from timecsl.trained.shipped import SHIPPED

# Shorter ones are slower, and seldom better. It is no multiple of a patch, so that blending smooths more.
STRIDE = 346
# Sockets of 120 V cannot feed the 2 to 3 kW heaters of these three.
FAMILIARITY = Familiarity(
    appliances=("kettle", "dishwasher", "washer"),
    least_w_per_root_w=0.7,
    least_days=5,
    earliest_offset_h=-2,
    homes="European homes",
)
CAVEATS = (
    "It is made for European homes, and is wrong elsewhere.",
    "The microwave's figure is the least sure. An electric oven or a dryer may be counted as a dishwasher "
    "or a washer, and the fridge includes freezers.",
    "If the meter is a current clamp with no voltage input, much of the washer may be missed.",
)


def main(run: str, *paths: str) -> None:
    model = replace(timecsl.load(run), calibration=Calibration(stride=STRIDE))
    real = [pair for path in paths for pair in pairs_of(model, read_home(Path(path)))]
    simulated = simulated_pairs(model)
    ranges = {name: fit_range(name, real, simulated) for name in model.info.sources}
    data = model.config.data  # its paths are of the machine that trained it
    names = {"path": Path(data.path).name, "signatures": tuple(Path(path).name for path in data.signatures)}
    shipped = replace(
        model,
        config=model.config.model_copy(update={"data": data.model_copy(update=names)}),
        calibration=Calibration(ranges=ranges, stride=STRIDE, familiarity=FAMILIARITY, caveats=CAVEATS),
    )
    save_model(shipped, Folder.at(SHIPPED / "europe"))


if __name__ == "__main__":
    main(*sys.argv[1:])
