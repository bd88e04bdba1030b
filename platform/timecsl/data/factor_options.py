"""The `data` keys of the data sets whose true factors are known."""

from pydantic import Field

from timecsl.schema import Settings


class FactorOptions(Settings):
    latents: int = Field(4, ge=2, le=32, description="Generated vectors: sources, or slots in `theorem`.")
    slot_size: int = Field(2, ge=1, le=4, description="`theorem`: numbers in each true slot.")
    samples: int = Field(65536, ge=1024, le=2**20, description="Generated vectors: rows over all splits.")
    regimes: int = Field(48, ge=2, le=256, description="`segments`, `rates`, `causal`: values of the label.")
    states: int = Field(9, ge=2, le=256, description="`markov`: hidden states.")
    modulation: float = Field(
        1.0, ge=0, le=3, description="A source's log spread ranges over ± this across labels or states."
    )
    shift: float = Field(1.0, ge=0, le=10, description="`segments`, `markov`: its mean ranges over ± this.")
    mixing_layers: int = Field(
        2, ge=0, le=8, description="Generated vectors: nonlinear layers in the mixing; 0 is linear."
    )
    broken: bool = Field(False, description="Generated vectors: remove what makes the sources identifiable.")
    frame_gap: int = Field(
        5, ge=1, le=100, description="`kitti`: a pair is from 1 to this many frames apart."
    )
    validation_videos: tuple[int, ...] = Field((17,), description="`kitti`: videos to validate on.")
    test_videos: tuple[int, ...] = Field(
        (2, 6, 7, 8, 10, 13, 14, 16, 18), description="`kitti`: videos to test on. All others train."
    )
