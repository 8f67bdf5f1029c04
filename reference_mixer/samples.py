"""Which samples a sound or a stream may hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reference_mixer.limits import MAX_FRAMES, MAX_SAMPLE


def check_shape(frames: int, channels: int) -> None:
    if frames == 0:
        raise ValueError("the sound is empty: it has no frames")
    if channels not in (1, 2):
        advice = "transpose it to (frames, channels)" if frames <= 2 else "mix it down first"
        raise ValueError(f"a sound is mono or stereo, and this one has {channels:,} channels: {advice}")
    if frames > MAX_FRAMES:
        raise ValueError(f"the sound has {frames:,} frames, and the limit is {MAX_FRAMES:,}")


def check_values(samples: NDArray[Any], first_frame: int = 0) -> None:
    """Refuse NaN, infinity, and values so large that a sum of them could be either."""
    if len(samples) and not -MAX_SAMPLE <= float(samples.min()) <= float(samples.max()) <= MAX_SAMPLE:
        frame, channel = np.argwhere(~(np.abs(samples) <= np.float64(MAX_SAMPLE)))[0]
        raise ValueError(
            f"frame {first_frame + frame:,} holds {samples[frame, channel]};"
            f" samples must be finite and within ±{MAX_SAMPLE:,.0f}, where full scale is ±1"
        )
