"""The shared suite of structured matrices, and small entries that multiply out of range."""

from functools import partial

import mpmath
import pytest
import torch

from ops_multimodal_fusion.testing.matrices import StructuredCase, StructuredSuite
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_svd import contract, nearest_rotation, svd, svdvals


def exact_values(a):
    return sorted(mpmath.svd_r(a if a.rows >= a.cols else a.T, compute_uv=False), reverse=True)


def worst_error(a, *factors):
    errors = contract.errors(a, *factors)
    if torch.finfo(a.dtype).bits == 64:
        # LAPACK, the judge of S, is itself up to 39 eps off here. The other three measures bound S.
        del errors["S"]
    return torch.stack([*errors.values()]).amax(0) / contract.bound(a)


def exact_rotation(a):
    u, _, vh = mpmath.svd_r(a)
    u[:, a.cols - 1] *= mpmath.sign(mpmath.det(u * vh))
    return u * vh


def rotation_by_torch(a):
    u, _, vh = torch.linalg.svd(a)
    u[..., -1] *= (u @ vh).det().sign().unsqueeze(-1)
    return u @ vh


def error_of_rotation(a, rotation):
    """It is orthogonal, and makes the trace of Rᵀa as large as any rotation does."""
    bound, a, rotation = contract.bound(a), a.double(), rotation.double()
    a = (a / a.abs().amax((-2, -1), keepdim=True)).nan_to_num(0)
    shortfall = ((rotation_by_torch(a) - rotation) * a).mean(-1).sum(-1).abs()
    skew = (rotation.mT @ rotation - torch.eye(a.shape[-1])).abs().amax((-2, -1))
    return torch.maximum(shortfall, skew).where(rotation.det() > 0, torch.inf) / bound


SQUARES = tuple((n, n) for n in (2, 3, 4, 7, 16))
of_values = partial(StructuredCase, exact=exact_values, least_on_npu=1e-18)
CASES = [
    of_values(
        name="svd",
        ours=partial(svd, full_matrices=False),
        torch=partial(torch.linalg.svd, full_matrices=False),
        answer=lambda u, s, vh: s,
        error=worst_error,
        shapes=(*SQUARES, (24, 24), (5, 3), (3, 5), (100, 4)),
    ),
    of_values(name="svdvals", ours=svdvals, torch=torch.linalg.svdvals, shapes=((3, 3), (2, 4))),
    StructuredCase(
        name="nearest_rotation",
        ours=nearest_rotation,
        torch=rotation_by_torch,
        exact=exact_rotation,
        error=error_of_rotation,
        least_on_npu=1e-18,
        shapes=SQUARES[:3],
    ),
]


class TestOnStructuredMatrices(StructuredSuite):
    @pytest.fixture(params=CASES, ids=lambda case: case.name)
    def case(self, request):
        return request.param


CHAINS = [
    [[1, 1e-30, 1e-29, 1e-29], [0, 0, 1e-26, 0], [0, 0, 0, 1e-7], [0, 0, 0, 1e-26]],
    [[1, 1e-30, 0, 0], [1e-20, 0, 0, 0], [1e-20, 0, 0, 0], [1e-31, 0, 1e-14, 1e-12]],
]


@pytest.mark.parametrize(
    ("dtype", "power"), [(torch.float32, 1), (torch.float64, 9), (torch.complex128, 9)], ids=str
)
def test_tiny_entries_whose_products_underflow(dtype, power, device):
    a = (torch.tensor(CHAINS, dtype=torch.float64) ** power).to(dtype)
    a = torch.cat([a, a.mT])
    assert worst_error(a, *svd(a.to(device))).max() <= 1
    if not dtype.is_complex:
        expected = torch.linalg.pinv(a.double(), rtol=4 * torch.finfo(dtype).eps).to(dtype)
        torch.testing.assert_close(routed(lambda: torch.linalg.pinv(a)), expected)
