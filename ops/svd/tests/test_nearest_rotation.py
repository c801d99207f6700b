import pytest
import torch
from torch.func import jvp, vjp, vmap
from torch.testing import assert_close

from ops_multimodal_fusion.testing.checks import assert_same, kernels_run, operators_called
from ops_multimodal_fusion_svd import contract, nearest_rotation

# Orders past 32 fall back on the NPU, with a warning that test_npu.py checks.
pytestmark = pytest.mark.filterwarnings("ignore:nearest_rotation.*this call runs on")
each_order = pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 33])


def rotations(count, n):
    q = torch.linalg.qr(torch.randn(count, n, n, dtype=torch.float64)).Q
    q[..., -1] *= torch.linalg.det(q)[:, None]
    return q


def tangent(a, direction):
    return jvp(nearest_rotation, (a,), (direction,))[1]


@each_order
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str)
def test_is_a_rotation_and_none_is_closer(n, dtype, device):
    a = torch.randn(19, n, n)
    a[0], a[1], a[2], a[3] = 0, 1, -torch.eye(n), torch.eye(n).flip(0)
    a[4], a[5], a[6] = a[4] * 1e-25, a[5] * 1e20, a[6].sign() * 3e38
    a = a.to(dtype)
    r = nearest_rotation(a.to(device))
    assert r.dtype == dtype
    assert r.is_contiguous()
    bound = min(contract.bound(a), 0.1)
    a, r = a.double(), r.cpu().double()
    assert (r.mT @ r - torch.eye(n)).abs().max() <= bound
    assert (torch.linalg.det(r) > 0).all()
    s = torch.linalg.svdvals(a)
    best = s[:, :-1].sum(-1) + s[:, -1] * torch.linalg.slogdet(a).sign
    assert (((r * a).sum((1, 2)) - best).abs() <= bound * s.sum(-1)).all()


@each_order
@pytest.mark.parametrize("scale", [1e-25, 1, 1e20])
def test_the_derivative_at_a_rotation_is_the_tangent_part(n, scale, device):
    r, x = rotations(5, n).float(), torch.randn(5, n, n)
    r[0] = torch.eye(n)
    a, expected = (r * scale).to(device), (x - r @ x.mT @ r) / 2
    value, backward = vjp(nearest_rotation, a)
    assert_close(value.cpu(), r, rtol=0, atol=contract.bound(r))
    for found in (backward(x.to(device))[0], tangent(a, x.to(device))):
        assert_close(found.cpu() * scale, expected, rtol=0, atol=4 * contract.bound(r))


@pytest.mark.parametrize("n", [3, 33])
def test_an_answer_that_is_not_unique_has_no_derivative(n, device):
    """Any turn in the plane of the last two axes is as good."""
    a = torch.full((3, n), 2.0)
    a[:, -2:] = torch.tensor([[0, 0], [1, -1], [1e-30, 5e-31]])
    a, x = a.diag_embed().to(device), torch.randn(3, n, n).to(device)
    r, dr = jvp(nearest_rotation, (a,), (x,))
    assert r.isfinite().all()
    assert dr.isnan().all()
    assert vjp(nearest_rotation, a)[1](x)[0].isnan().all()


def test_rounding_does_not_make_a_tie_unique(device):
    line = torch.randn(200, 3, 1, dtype=torch.float64) * torch.randn(200, 1, 3)
    a = torch.cat([-rotations(200, 3), line / line.norm(dim=(1, 2), keepdim=True)]).float()
    assert tangent(a.to(device), torch.ones_like(a).to(device)).cpu().isnan().all()


@pytest.mark.parametrize("n", [3, 33])
def test_nan_and_inf_stay_in_their_matrix(n, device):
    a, x = torch.randn(2, 4, n, n).to(device)
    clean = jvp(nearest_rotation, (a,), (x,))
    a[0, 1, 1], a[1, 0, 2] = torch.nan, torch.inf
    for found, expected in zip(jvp(nearest_rotation, (a,), (x,)), clean, strict=True):
        assert found[:2].cpu().isnan().all()
        assert_same(found[2:], expected[2:])


def test_any_strides(device):
    a, x = torch.randn(2, 5, 6, 3, 3).to(device)
    for view in (lambda t: t.mT, lambda t: t[::2, 1::3], lambda t: t[0, 0].expand(4, 3, 3)):
        dense = view(a).contiguous(), view(x).contiguous()
        assert_same(nearest_rotation(view(a)), nearest_rotation(dense[0]))
        found = vjp(nearest_rotation, view(a))[1](view(x))[0]
        assert_close(found.cpu(), tangent(*dense).cpu())


@pytest.mark.parametrize("n", [17, 40])
def test_the_layout_of_a_gradient_changes_no_bit(n, device):
    a, x = torch.rand(2, 4, n, n, dtype=torch.float64).to(device)
    pull = vjp(nearest_rotation, a)[1]
    assert_same(pull(x.mT)[0], pull(x.mT.contiguous())[0])


def test_the_cpu_kernel_is_fused():
    a = torch.randn(4, 3, 3, requires_grad=True)

    def step():
        nearest_rotation(a).sum().backward()

    assert {"nearest_rotation", "svd"} & set(kernels_run(step)) == {"nearest_rotation"}
    assert "aten::bmm" not in operators_called(step)


@pytest.mark.parametrize(
    ("a", "message"),
    [
        (torch.ones(3), r"2 dimensions, got shape \(3,\)"),
        (torch.ones(2, 3), r"square.* got shape \(2, 3\)"),
        (torch.eye(2).long(), "got torch.int64"),
        (torch.eye(2).cfloat(), "got torch.complex64"),
        (torch.eye(2).to_sparse(), "strided"),
        (torch.ones(1, 1).expand(20001, 20001), "at most 20000.* got 20001"),
    ],
)
def test_bad_input(a, message):
    with pytest.raises(RuntimeError, match=f"nearest_rotation: .*{message}"):
        nearest_rotation(a)


def test_vmap_does_not_make_a_matrix_of_vectors():
    with pytest.raises(RuntimeError, match="2 dimensions"):
        vmap(nearest_rotation)(torch.eye(3))
