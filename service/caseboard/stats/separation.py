"""Whether a stated confidence tells wrong answers from right ones."""

from collections.abc import Sequence
from math import sqrt

import numpy as np


def separation(right: Sequence[int], wrong: Sequence[int]) -> tuple[float, float]:
    """Takes the counts at each confidence, lowest first, with at least one right and one wrong in all.

    Gives the chance that a wrong answer states less than a right one, with ties as half, and Mann and
    Whitney's one-sided p-value for that being above a half.
    """
    from scipy.special import ndtr

    rights, wrongs = np.array(right, float), np.array(wrong, float)
    pairs, tied = rights.sum() * wrongs.sum(), rights + wrongs
    ordered, total = rights @ (np.cumsum(wrongs) - wrongs / 2), tied.sum()
    variance = pairs / 12 * (total + 1 - (tied**3 - tied).sum() / (total * (total - 1)))
    p_value = ndtr((pairs / 2 - ordered) / sqrt(variance)) if len(tied) > 1 else 1
    return float(ordered / pairs), float(p_value)
