"""The matmul plugin of ops_multimodal_fusion."""

from dataclasses import replace

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Operator, Route, Solvers

from ._derivatives import PRODUCT

__all__ = ["matmul"]
_solvers = Solvers(__name__)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The product of the matrices in the last two dimensions, for batches that broadcast.

    As in `torch.matmul`, an `a` of one dimension is a row and such a `b` is a column, and the
    result lacks that dimension.
    """
    return torch.ops.ops_multimodal_fusion.matmul(a, b)


def _of_vectors_or_matrices(a: Tensor, b: Tensor) -> Tensor:
    """torch's rule for vectors reads ranks, which `vmap` changes."""
    is_row, is_column = a.dim() == 1, b.dim() == 1
    if a.dim() == 0 or b.dim() == 0 or a.shape[-1] != b.shape[-1 if is_column else -2]:
        shapes = f"{tuple(a.shape)} and {tuple(b.shape)}"
        raise RuntimeError(f"matmul: takes as many columns in a as rows in b, got shapes {shapes}")
    product = torch.ops.ops_multimodal_fusion._matmul_matrices.default(
        a.unsqueeze(0) if is_row else a, b.unsqueeze(1) if is_column else b
    )
    product = product.squeeze(-2) if is_row else product
    return product.squeeze(-1) if is_column else product


def _routes() -> list[Route]:
    """binding/unboxed.cpp serves all. Without it only bmm can be reached, by the stable ABI."""
    routes = [replace(_solvers.route("bmm"), stays_in_graphs=True)]
    if _solvers.native.has_unboxed_routes:
        routes += [replace(routes[0], aten=x, compute=_is_replaced) for x in ("baddbmm", "mm")]
    return routes


def _is_replaced(*_: object, **__: object) -> str:
    return "another library has replaced torch's kernel"


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a, b = torch.tensor([[1.0, 2.0], [4.0, 3.0]]), torch.tensor([1.0, 2.0])
    return matmul(a.to(device), b.to(device)), [5.0, 10.0]


_of_matrices = _solvers.operator(
    "_matmul_matrices", portable=torch.matmul, derivative=PRODUCT, reported_as="matmul"
)
omf_plugin = _solvers.hook(
    Operator(
        schema="matmul(Tensor a, Tensor b) -> Tensor",
        compute=_of_vectors_or_matrices,
        fake=_of_vectors_or_matrices,
        function=matmul,
        core_dims=2,
        composite=True,
    ),
    replace(_of_matrices, autocast_to_float32=True),
    routes=_routes(),
    self_test=_self_test,
)
