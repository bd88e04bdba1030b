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
    "small": {"train.steps": 3000, "train.batch_size": 32, "train.lr": 5e-3},
    "full": {
        "method.widths": (96, 192),
        "method.depths": (2, 5),
        "method.refiner_depths": (3, 2),
        "method.decoder_width": 64,
        "method.decoder_depth": 2,
        "train.steps": 20000,
        "train.batch_size": 256,
        "train.lr": 3e-3,
    },
}
# Varied signatures cost little on the training houses and are what carries over to other makes.
REMIXING = {
    "sampling.remix": 0.65,
    "sampling.active": 0.5,
    "sampling.low_gain": 0.3,
    "sampling.stretch": 0.22,
    "sampling.splice": 0.35,
    "sampling.distractors": 0.2,
}
LEVELS: dict[Supervision, dict[str, Any]] = {
    "sources": {
        **REMIXING,
        "sampling.remix": 0.55,
        "method.slot_error": 0.2,
        "method.summary": 0.01,
        "method.anneal": 0.97,
    },
    "pairs": REMIXING | {"method.absolute": 0.2},
    "activity": {"method.absolute": 1.0, "method.output": 0.6},
    "none": {"augment": "scale-shift"},
}


def preset(size: Size, supervision: Supervision) -> dict[str, Any]:
    return {"train.weight_decay": 0.1} | SIZES[size] | LEVELS[supervision]
