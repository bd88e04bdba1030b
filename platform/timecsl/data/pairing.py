"""A check of the paper's Assumption 4.1, sufficient partial selective pairing, on the training split."""

from typing import TYPE_CHECKING

import numpy as np

from timecsl.data.window_bank import active_windows, known_windows

if TYPE_CHECKING:
    from timecsl.data.households import Households


def pairing_problems(data: "Households") -> list[str]:
    """One message for each appliance that breaks the assumption; none if it holds.

    For each appliance k, the windows where k is off must between them show every other appliance on.
    Remixing with source dropout supplies such windows, unless an appliance never runs at all.
    """
    train, names = data.splits["train"], np.array(data.info.sources)
    starts = train.starts(data.info.shape[-1])
    known = known_windows(train, data.info.shape[-1])[:, starts]
    on = active_windows(train, data.info)[:, starts] & known
    runs = on.any(axis=1)
    problems = []
    for k, name in enumerate(names):
        off = known[k] & ~on[k]
        unseen = runs & ~on[:, off].any(axis=1) & (names != name)
        if not runs[k]:
            problems.append(f"{name} is never on in a training window, so nothing identifies its slot.")
        elif unseen.any() and not off.any():
            problems.append(f"{name} is on in every training window, so no real pair leaves it out.")
        elif unseen.any():
            problems.append(f"No training window has {' or '.join(names[unseen])} on while {name} is off.")
    return [f"Assumption 4.1 fails: {problem}" for problem in problems]
