"""A table of watts as the bytes of the format that its name says."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from timecsl.errors import ConfigError
from timecsl.storage.csv_text import as_text

ROWS_AT_A_TIME = 2**17
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_PARQUET = (".parquet", ".pq")
_TEXT = ("", ".csv", ".tsv", ".txt", ".dat", ".out")


def require_table_format(path: Path) -> None:
    suffix, codec = _format(path)
    if suffix not in _TEXT and (codec or suffix not in _PARQUET):
        raise ConfigError(f"{path}: a table's name must end in .csv, .tsv, .csv.gz or .parquet.")


def table_parts(power_w: pd.DataFrame | Mapping[str, pd.DataFrame], path: Path) -> Iterable[bytes]:
    """One home's watts, or those of several below each other, with a first column `home`."""
    homes = {None: power_w} if isinstance(power_w, pd.DataFrame) else power_w
    suffix, codec = _format(path)
    if suffix in _PARQUET:
        if not isinstance(power_w, pd.DataFrame):
            zones = {pd.DatetimeIndex(frame.index).tz is None for frame in power_w.values()}
            if len(zones) > 1:
                raise ConfigError(f"{path}: some homes' times have a zone and some none. Add data.time_zone.")
            in_utc = (
                power_w if True in zones else {n: frame.tz_convert("UTC") for n, frame in power_w.items()}
            )
            power_w = pd.concat(in_utc, names=["home"])
        return [power_w.reset_index(allow_duplicates=True).to_parquet(index=False)]
    delimiter = "\t" if suffix == ".tsv" else ","
    parts = (
        (home, frame.iloc[first : first + ROWS_AT_A_TIME])
        for home, frame in homes.items()
        for first in range(0, len(frame), ROWS_AT_A_TIME)
    )
    return (_text(part, home, delimiter, codec, with_header=k == 0) for k, (home, part) in enumerate(parts))


def _text(
    frame: pd.DataFrame, home: str | None, delimiter: str, codec: str | None, *, with_header: bool
) -> bytes:
    """Compressed parts that follow each other make one valid file."""
    names = ["time", *map(as_text, frame.columns)]
    columns = [_times_as_text(pd.DatetimeIndex(frame.index)), *(pa.array(frame[name]) for name in frame)]
    if home is not None:
        names, columns = ["home", *names], [pa.repeat(as_text(home), len(frame)), *columns]
    quoting, content = "none" if home is None else "needed", pa.BufferOutputStream()
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
    with pa.output_stream(content, compression=codec) as stream:
        if with_header:
            stream.write(
                pd.DataFrame(columns=names).to_csv(index=False, sep=delimiter, lineterminator="\n").encode()
            )
        csv.write_csv(pa.table(columns, names), stream, options)
    return content.getvalue().to_pybytes()


def _format(path: Path) -> tuple[str, str | None]:
    codec = _CODECS.get(path.suffix.lower())
    return (Path(path.stem) if codec else path).suffix.lower(), codec


def _times_as_text(times: pd.DatetimeIndex) -> pa.Array:
    """Arrow writes a time with a zone seven times slower than one without, so the offset is added apart."""
    clock = times.tz_localize(None).as_unit("ms")
    has_fractions = (clock.astype(np.int64) % 1000).any()
    text = pa.array(clock if has_fractions else clock.as_unit("s")).cast(pa.string())
    if times.tz is None:
        return text
    which, offsets = pd.factorize((clock - times.tz_convert(None)) // pd.Timedelta(minutes=1))
    suffixes = [
        f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" for minutes in offsets
    ]
    return compute.binary_join_element_wise(text, pa.array(suffixes).take(which), "")
