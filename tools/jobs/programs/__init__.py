"""Programs as their users write them. They import nothing of ours.

Each takes a size and a device, sets its data up, and returns the step to time. Data is drawn on
the CPU, so that every device gets the same.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

Step = Callable[[], Sequence[Tensor]]
