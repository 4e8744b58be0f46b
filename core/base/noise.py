"""Random signals that are a function of the node, so that they need no storage."""

import numpy as np

from warmcut.core.base.arrays import Floats, Indices, Keys, Offsets, Signals
from warmcut.core.base.compiled import inlined, kernel
from warmcut.core.base.simd import aligned_zeros
from warmcut.core.base.threads import over_blocks

# The 256 values of a byte, spread evenly to mean 0 and variance 1.
_LEVELS = ((np.arange(256) - 127.5) / np.arange(256).std()).astype(np.float32)
_MOST_RUNS = 1024


def noise(keys: Keys, scale: Floats, width: int, seed: int) -> Signals:
    """Row i holds `width` values of mean 0 and deviation `scale[i]`, hashed from `keys[i]`.

    Wider signals begin with the narrower ones.
    """
    signals = aligned_zeros(len(keys), width)
    over_blocks(_fill, len(keys), signals.size // 4, keys, scale, np.uint64(seed % 2**64), signals)
    return signals


def shuffled(n: int, rng: np.random.Generator) -> Indices:
    """0..n−1 in random order, in runs that are long enough to be read fast in a large graph."""
    order, run = np.empty(n, np.int32), 1 + n // _MOST_RUNS
    _lay_runs(rng.permutation(-(-n // run)), run, order)
    return order


@inlined
def mix(word: np.uint64) -> np.uint64:
    """One step of the SplitMix64 generator."""
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _fill(first: int, last: int, keys: Keys, scale: Floats, seed: np.uint64, out: Signals) -> None:
    for node in range(first, last):
        word, deviation = keys[node] ^ mix(seed), np.float32(scale[node])
        for column in range(out.shape[1]):
            if column % 8 == 0:
                word = mix(word)
            byte = (word >> np.uint64(column % 8 * 8)) & np.uint64(255)
            out[node, column] = _LEVELS[byte] * deviation


@kernel
def _lay_runs(runs: Offsets, length: int, order: Indices) -> None:
    filled = 0
    for run in runs:
        for node in range(run * length, min(run * length + length, len(order))):
            order[filled] = node
            filled += 1
