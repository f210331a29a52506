"""An online Newton method for rows that are each seen a handful of times.

Adam gives a row seen once as large a step as one seen often, in every direction alike. Here a row starts with a
Gaussian prior around its initial value, and each gradient updates it as a Kalman filter would: the step is the
gradient over the prior's precision plus the curvature seen so far. Curvature is taken as one matrix for all rows,
estimated from their gradients, times a weight for each row.

Rows also share a correction that is linear in their initial values, so a token learns from those like it.
"""

import torch
from torch import Tensor

# The prior's standard deviations, as shares of the spread of the table's values.
_OWN_SPREAD, _SHARED_SPREAD = 0.3, 0.2
_SHARED_FEATURES = 64
_STEPS_BETWEEN_REFRESHES = 16


class RowOptimiser:
    def __init__(self, initial: Tensor, spread: float) -> None:
        count, width = initial.shape
        self._features = _features(initial)
        shared = self._features.shape[1]
        precisions = [(_OWN_SPREAD * spread) ** -2] * count + [shared * (_SHARED_SPREAD * spread) ** -2] * shared
        self._precision = initial.new_tensor(precisions)[:, None]
        self._evidence = initial.new_zeros(count + shared, 1)
        self._covariance = initial.new_zeros(width, width)
        self._axes, self._curvature = torch.eye(width).to(initial), initial.new_ones(width)
        self._steps = 0

    def step(self, gradient: Tensor) -> Tensor:
        """What to add to the rows, given the gradient of a summed negative log likelihood."""
        self._steps += 1
        self._covariance += gradient.T @ gradient
        if self._steps.bit_count() == 1 or self._steps % _STEPS_BETWEEN_REFRESHES == 0:
            values, axes = torch.linalg.eigh(self._covariance.cpu().double())
            # Few gradients span few directions, and the others are unknown rather than flat.
            values = values / values.mean().clamp(min=1e-300) + 1 / self._steps
            self._curvature, self._axes = (values / values.mean()).float().to(gradient), axes.float().to(gradient)
        own = gradient @ self._axes
        weight = own.square().mean(1, keepdim=True)
        self._evidence += torch.cat([weight, self._features.square().T @ weight])
        steps = torch.cat([own, self._features.T @ own]) / (self._precision + self._evidence * self._curvature)
        return -(steps[: len(own)] + self._features @ steps[len(own) :]) @ self._axes.T


def _features(rows: Tensor) -> Tensor:
    """A constant, and the rows' leading principal components with unit variance."""
    centred = (rows - rows.mean(0)).cpu()
    components = torch.linalg.svd(centred, full_matrices=False).U[:, : min(_SHARED_FEATURES, len(rows) // 8)]
    return torch.cat([torch.ones(len(rows), 1), components * len(rows) ** 0.5], 1).to(rows)
