"""Power files and data frames to Recordings. See docs/data.md for the layouts."""

from collections.abc import Sequence
from dataclasses import replace

from timecsl.data.appliance_names import in_slot_order
from timecsl.data.read_options import ReadOptions
from timecsl.data.readers.cleaning import clean
from timecsl.data.readers.copies import duplicated_recordings
from timecsl.data.readers.layouts import Source, describe, find_houses, readable
from timecsl.data.readers.selection import appliances_to_read, circuits_by_appliance
from timecsl.data.recording import Recording
from timecsl.errors import DataError

__all__ = ["default_appliances", "duplicated_recordings", "read_meter", "read_recordings"]


def read_recordings(
    source: Source, options: ReadOptions, houses: Sequence[str] = (), *, missing_ok: bool = False
) -> list[Recording]:
    """Read a table, a folder of tables, a public data set or a data frame: one Recording per house.

    `houses`, as `3` or `house_3`, limits what is parsed. Without `options.appliances`, all of a
    table's columns are read, and of a public data set only the usual appliances.
    An appliance that no house meters is an error; with `missing_ok`, only if that is true of all.
    """
    found = find_houses(source, options, houses)
    appliances = appliances_to_read(found, options, missing_ok=missing_ok)
    recordings = []
    for house in found:
        circuits = circuits_by_appliance(house, appliances, asked=options.appliances is not None)
        with readable(house.origin):
            recordings.append(clean(house, circuits, options).recording)
    empty = [name for name in options.appliances or () if name not in default_appliances(recordings)]
    if empty and (not missing_ok or len(empty) == len(appliances)):
        raise DataError(f"{describe(source)}: no readings for {empty[0]!r}.")
    return recordings


def default_appliances(recordings: Sequence[Recording]) -> tuple[str, ...]:
    """Return what to separate when the user names nothing: every appliance that was read."""
    return in_slot_order(name for recording in recordings for name in recording.appliances_w)


def read_meter(source: Source, options: ReadOptions) -> Recording:
    """Read only the mains of one house. Every row of the result has a reading."""
    options = options.model_copy(update={"appliances": None, "appliance_map": {}})
    house, *others = find_houses(source, options)
    if others:
        raise DataError(
            f"{describe(source)} holds {len(others) + 1} houses. Give one, such as {house.origin}."
        )
    with readable(house.origin):
        return clean(replace(house, notes=()), {}, options).recording
