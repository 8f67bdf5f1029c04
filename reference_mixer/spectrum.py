"""The spectrum of a tap's window, worked out on the reader's thread."""

import numpy as np
from numpy.typing import NDArray

LOWEST_HZ = 40.0
HIGHEST_HZ = 20_000.0
FLOOR_DB = -120.0


def band_edges(sample_rate: int, bands: int) -> NDArray[np.float64]:
    """The `bands + 1` frequencies that divide the audible range into bands of equal musical width."""
    highest = min(HIGHEST_HZ, sample_rate / 2)
    return np.geomspace(min(LOWEST_HZ, highest / 2), highest, bands + 1)


def spectrum(window: NDArray[np.float32], sample_rate: int, bands: int = 32) -> NDArray[np.float64]:
    """Each band's peak in dBFS, in whichever channel is loudest. A full-scale sine reads about 0."""
    taper = np.hanning(len(window) + 2)[1:-1]
    amplitudes = np.abs(np.fft.rfft(window.T * taper)).reshape(-1, len(window) // 2 + 1).max(axis=0)
    bins = np.rint(band_edges(sample_rate, bands) * len(window) / sample_rate).astype(int)
    peaks = np.maximum.reduceat(amplitudes[: bins[-1] + 1], np.minimum(bins[:-1], len(amplitudes) - 1))
    levels: NDArray[np.float64] = 20 * np.log10(np.maximum(2 * peaks / taper.sum(), 10 ** (FLOOR_DB / 20)))
    return levels
