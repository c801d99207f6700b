from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["betainc"]
_kernels = Kernels(__name__)


# I_x(2, 3) = x^2 (6 - 8 x + 3 x^2), I_x(a, 1) = x^a, and equal shapes have their median at 1/2.
@_kernels.function(known={(2, 3, 0.5): 0.6875, (0.5, 1, 0.0625): 0.25, (1000, 1000, 0.5): 0.5})
def betainc(a: Tensor, b: Tensor, x: Tensor, out: Tensor | None = None) -> Tensor:
    """The regularised incomplete beta function Iₓ(a, b), which is the CDF of Beta(a, b) at x.

    The arguments are in SciPy's order. For the upper tail use `betainc(b, a, 1 - x)`. A negative
    shape, or x outside [0, 1], gives NaN. It has a first derivative in every argument, and no
    second.
    """
    return _kernels.run("betainc", a, b, x, out=out)


_kernels.route("_dirichlet_grad", "_dirichlet_grad")
omf_plugin = _kernels.hook()
