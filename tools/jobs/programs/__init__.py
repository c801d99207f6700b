"""Programs as their users write them. They import nothing of ours.

Each takes a size and a device, sets its data up, and returns the step to time. Data is drawn on
the CPU, so that every device gets the same.
"""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

Step = Callable[[], Sequence[Tensor]]


def descend(loss_of: Callable[[], Tensor], parameters: Iterable[Tensor], rate: float) -> Step:
    """A step of Adam, whose answer is the loss and its gradients."""
    learned = list(parameters)
    optimizer = torch.optim.Adam(learned, lr=rate)

    def step() -> Sequence[Tensor]:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return loss, *(x.grad for x in learned if x.grad is not None)

    return step
