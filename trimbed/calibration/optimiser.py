"""An online Newton method for rows that are each seen a handful of times.

Adam gives a row seen once as large a step as one seen often, in every direction alike. Here a row starts with a
Gaussian prior around its initial value, and each gradient updates it as a Kalman filter would: the step is the
gradient over the prior's precision plus the curvature seen so far. Curvature is taken as one matrix for all rows,
estimated from their gradients, times a weight for each row.

Rows also share a correction that is linear in their initial values and in how the corpus uses them. So a token learns
from those like it, and from far more text than the model has time to read.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The prior's standard deviations, as shares of the spread of the table's values.
_OWN_SPREAD, _SHARED_SPREAD = 0.4, 0.25
_ROW_FEATURES, _CONTEXT_FEATURES = 64, 24
_OWN_GAIN, _SHARED_GAIN = 4.0, 400.0
_STEPS_BETWEEN_REFRESHES = 16


class Usage(NamedTuple):
    """How the corpus uses each new token."""

    log_count: Tensor
    before: Tensor  # the mean input row of the tokens before it
    after: Tensor


class RowOptimiser:
    def __init__(self, initial: Tensor, spread: float, usage: Usage) -> None:
        count, width = initial.shape
        simple = torch.stack([torch.ones_like(usage.log_count), usage.log_count - usage.log_count.mean()], 1)
        contexts = (_components(side, _CONTEXT_FEATURES) for side in (usage.before, usage.after))
        self._features = torch.cat([simple * 3, _components(initial, _ROW_FEATURES), *contexts], 1)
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
        gradients = torch.cat([own, self._features.T @ own])
        steps = gradients / (self._precision + self._evidence * self._curvature)
        # One use of a token curves the loss along its own gradient alone, far more than the average direction. So a
        # step is shortened by the gain in nats that it promises.
        count, gains = len(own), (steps * gradients).sum(1, keepdim=True)
        shared = steps[count:] / (1 + gains[count:].sum() / _SHARED_GAIN)
        return -(steps[:count] / (1 + gains[:count] / _OWN_GAIN) + self._features @ shared) @ self._axes.T


def _components(rows: Tensor, most: int) -> Tensor:
    """The leading principal components, with unit variance."""
    found: Tensor = torch.linalg.svd((rows - rows.mean(0)).cpu(), full_matrices=False).U[
        :, : min(most, len(rows) // 16)
    ]
    return found.to(rows) * math.sqrt(len(rows))
