"""Varied homes as further training rows."""

from dataclasses import replace

import numpy as np

from timecsl.data.appliance_names import common_name
from timecsl.data.config import DataConfig
from timecsl.data.power.splits import Piece
from timecsl.data.varied.homes import METERED, varied_homes
from timecsl.errors import ConfigError

DAYS = 2


def varied_pieces(config: DataConfig, appliances: tuple[str, ...]) -> list[Piece]:
    """An appliance that varied homes do not meter is unknown in them."""
    kinds = {name: common_name(name) for name in appliances if common_name(name) in METERED}
    if config.varied_homes and not kinds:
        raise ConfigError(f"data.varied_homes meter {', '.join(METERED)}: none of {', '.join(appliances)}.")
    if config.varied_homes and config.window * config.period_s > DAYS * 86400:
        raise ConfigError(f"data.varied_homes last {DAYS} days, which is less than data.window.")
    pieces = []
    for home in varied_homes(config.varied_homes, DAYS, config.period_s, config.seed):
        named = replace(home, appliances_w={name: home.appliances_w[kind] for name, kind in kinds.items()})
        pieces.append(Piece("train", named, np.arange(len(home.steps)), stays_whole=True))
    return pieces
