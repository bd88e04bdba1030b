"""TimeCSL's settings for each size and supervision level."""

from typing import Any

from timecsl.schema import Size, Supervision

SIZES: dict[Size, dict[str, Any]] = {
    "tiny": {
        "method.patch": 4,
        "method.widths": (8, 16),
        "method.depths": (0, 1),
        "method.refiner_depths": (1, 0),
        "method.decoder_width": 8,
        "method.slot_size": 4,
        "method.components": 2,
        "train.steps": 50,
        "train.batch_size": 8,
        "train.lr": 6e-3,
        "train.validation_rows": 32,
    },
    "small": {"train.steps": 3000, "train.batch_size": 32, "train.lr": 6e-3},
    "full": {
        "method.widths": (128, 256),
        "method.depths": (2, 6),
        "method.refiner_depths": (3, 3),
        "train.steps": 30000,
        "train.batch_size": 256,
        "train.lr": 2e-3,
    },
}
LEVELS: dict[Supervision, dict[str, Any]] = {
    "sources": {"sampling.remix": 0.5},
    "pairs": {"sampling.remix": 1.0, "sampling.dropout": 0.2},
    "activity": {},
    "none": {"augment": "scale-shift"},
}


def preset(size: Size, supervision: Supervision) -> dict[str, Any]:
    return SIZES[size] | LEVELS[supervision]
