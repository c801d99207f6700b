import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["entr", "xlog1py"]
_kernels = Kernels(__name__)


@_kernels.function(portable=torch.special.entr, known={0.5: math.log(2) / 2, 0: 0})
def entr(x: Tensor, out: Tensor | None = None) -> Tensor:
    """-x log x of each element, as `torch.special.entr`: the terms of an entropy.

    Gives 0 at 0 and -inf below. It has derivatives of every order.
    """
    return _kernels.run("entr", x, out=out)


@_kernels.function(portable=torch.special.xlog1py, known={(3, 1): math.log(8), (0, -1): 0})
def xlog1py(x: Tensor | float, y: Tensor | float, out: Tensor | None = None) -> Tensor:
    """x log(1 + y), as `torch.special.xlog1py`. The inputs broadcast.

    Gives 0 where x is 0, unless y is NaN. It has derivatives of every order in both.
    """
    return _kernels.run("xlog1py", x, y, out=out)


_kernels.private("_entr_dx", portable=lambda x: -1 - x.log())
_curvature = _kernels.private("_entr_dx_dx", portable=lambda x: -1 / (x + 0.0))
_kernels.rule("entr", "x,x,x", lambda gradient, x: _curvature(x, _curvature(x, gradient)))

_kernels.private(
    "_xlog1py_dx", portable=lambda x, y: torch.where((x == 0) & (y <= -1), 0, y.log1p())
)
_dy = _kernels.private(
    "_xlog1py_dy", portable=lambda x, y: torch.where((x == 0) & (y == -1), 0, x / (1 + y))
)
_kernels.rule("xlog1py", "x,x", lambda gradient, x, y: torch.zeros_like(gradient))
_kernels.rule("xlog1py", "x,y", lambda gradient, x, y: _dy(gradient, y))
_kernels.rule("xlog1py", "y,y", lambda gradient, x, y: _dy(_dy(x, y), y, -gradient))

# torch's derivatives are right, but they take several passes and its slower logarithms.
_kernels.route("special_entr", "entr", saves=("self",))
_kernels.route("special_xlog1py", "xlog1py", saves=("other", "self"))
omf_plugin = _kernels.hook()
