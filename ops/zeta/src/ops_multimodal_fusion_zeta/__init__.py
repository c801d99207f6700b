import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["zeta"]
_kernels = Kernels(__name__)


@_kernels.function(
    portable=torch.special.zeta, known={(2, 1): math.pi**2 / 6, (2, -0.5): 4 + math.pi**2 / 2}
)
def zeta(s: Tensor | float, q: Tensor | float, out: Tensor | None = None) -> Tensor:
    """The Hurwitz zeta function, the sum of (q + k)^-s over k = 0, 1, ..., as `torch.special.zeta`.

    Gives +inf at s = 1 and NaN below. A negative q needs a whole s. It has first and second
    derivatives in both, and every order in q alone.
    """
    return _kernels.run("zeta", s, q, out=out)


_ds = _kernels.private("_zeta_ds")
_dq = _kernels.private("_zeta_dq", portable=lambda s, q: -s * torch.special.zeta(s + 1, q))


def _widened(gradient: Tensor, s: Tensor, q: Tensor) -> list[Tensor]:
    """In one type, of at least float32, since a half type would round s + 1."""
    dtype = torch.promote_types(torch.result_type(s, q), torch.float32)
    return [x.to(dtype) for x in (gradient, s, q)]


# Both differentiate the slope in q, which is -s zeta(s + 1, q).
def _dq_dq(gradient: Tensor, s: Tensor, q: Tensor) -> Tensor:
    gradient, s, q = _widened(gradient, s, q)
    return _dq(s + 1, q, -gradient * s)


def _ds_dq(gradient: Tensor, s: Tensor, q: Tensor) -> Tensor:
    gradient, s, q = _widened(gradient, s, q)
    return _ds(s + 1, q, -gradient * s) - gradient * zeta(s + 1, q)


_kernels.rule("zeta", "q,q", _dq_dq)
_kernels.rule("zeta", "s,q", _ds_dq)
_kernels.route("special_zeta", "zeta", saves=("other", "self"), adds_derivative_in="self")
omf_plugin = _kernels.hook()
