"""Generated stand-ins for the public data sets, in their own layouts and with their own house numbers."""

import pandas as pd

from kitti_files import write_videos
from native_files import household, unix_seconds, write_channels, write_redd
from nilmbench_files import nilmbench

ROWS = 10_000  # minutes, so that a tenth of them holds a few windows

# The plugs of each house that matter here, as the data sets label or number them.
UKDALE_LABELS = {
    1: ("fridge", "dishwasher", "washing_machine", "kettle", "microwave"),
    2: ("fridge", "dish_washer", "washing_machine", "kettle", "microwave"),
    3: ("laptop", "projector", "electric_heater", "kettle"),
    4: ("freezer", "gas_boiler", "washing_machine_microwave_breadmaker", "kettle_radio"),
    5: ("fridge_freezer", "dishwasher", "washer_dryer", "kettle", "microwave"),
}
REFIT_PLUGS = {
    2: (1, 3, 2, 8, 5),
    3: (2, 5, 6, 9, 8),
    5: (1, 4, 3, 8, 7),
    16: (1, 6, 5, 3, 8),
    20: (1, 5, 4, 9, 8),
}


def _house(number):
    """The aggregate and five loads, of which the last two are strong enough for a kettle and a microwave."""
    frame = household(ROWS, interval_s=60, seed=number)
    frame["aggregate"] += 9 * frame["lighting"]
    return frame.assign(lighting=10 * frame["lighting"])


def redd(root):
    for number in range(1, 7):
        write_redd(root, _house(number), number)
    return root


def ukdale(root):
    for number, labels in UKDALE_LABELS.items():
        columns = (watts for _, watts in _house(number).items())
        write_channels(root / f"house_{number}", list(zip(("aggregate", *labels), columns, strict=False)))
    return root


def refit(root):
    for number, plugs in REFIT_PLUGS.items():
        frame = _house(number)
        table = pd.DataFrame({"Time": frame.index.tz_localize(None), "Unix": unix_seconds(frame)})
        table["Aggregate"] = frame["aggregate"].to_numpy()
        table[[f"Appliance{k}" for k in range(1, 10)] + ["Issues"]] = 0
        table[[f"Appliance{k}" for k in plugs]] = frame.iloc[:, 1:].to_numpy()
        table.to_csv(root / f"CLEAN_House{number}.csv", index=False)
    return root


def write_plugs(folder):
    """A signature library of one kettle and one toaster."""
    folder.mkdir()
    plugs = _house(99)[["lighting"]].rename(columns={"lighting": "kettle"})
    plugs.assign(toaster=plugs["kettle"] / 2).to_parquet(folder / "plugs.parquet")
    return str(folder)


# The shipped sweeps that need `data.path`, each with the function that fills an empty folder for it.
WRITERS = {"redd": redd, "ukdale": ukdale, "refit": refit, "refit-2h": refit, "kitti": write_videos}
WRITERS |= {"refit-2h-rivals": refit, "europe": refit, "nilmbench": nilmbench}
