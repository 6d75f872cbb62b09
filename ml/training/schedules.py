"""The learning rate at each step from 1, as a share of its setting."""

import math

_WARM_UP_SHARE, _DECAY_SHARE = 0.08, 0.6
_EDEN_STEPS, _EDEN_EPOCHS, _EDEN_WARM_UP_STEPS = 100_000, 100, 500  # icefall's, for fine-tuning


def trapezoid(step: int, steps: int) -> float:
    """Rises, holds, then falls to nothing at the last of `steps`."""
    return min(step / math.ceil(_WARM_UP_SHARE * steps), 1.0, (steps + 1 - step) / (_DECAY_SHARE * steps))


def eden(step: int, epochs_done: int) -> float:
    """Equation 8 of the Zipformer paper: warms up from a half, then falls slowly with steps and epochs."""
    done = step - 1
    decay = (1 + (done / _EDEN_STEPS) ** 2) * (1 + (epochs_done / _EDEN_EPOCHS) ** 2)
    return float(decay**-0.25 * min(1.0, 0.5 + 0.5 * done / _EDEN_WARM_UP_STEPS))
