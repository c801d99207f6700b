from functools import partial

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import route_safety
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.routes import (
    assert_left_to_torch,
    assert_no_cpu_fallback,
    routed,
)

BOTH = pytest.mark.parametrize("function", [torch.linalg.svd, torch.linalg.svdvals])


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize("shape", [(3, 3), (4, 5, 2), (2, 1, 2, 6), (32, 32)])
def test_svd(device, shape, full):
    host = torch.randn(shape)
    a = host.to(device)
    result = routed(lambda: torch.linalg.svd(a, full))
    assert type(result) is torch.return_types.linalg_svd
    outs = tuple(a.new_empty(0) for _ in range(3))
    returned = routed(lambda: torch.linalg.svd(a, full, out=outs))
    for i, (ours, theirs) in enumerate(
        zip(omf.svd(a, full), torch.linalg.svd(host, full), strict=True)
    ):
        assert returned[i] is outs[i]
        for factor in (result[i], outs[i]):
            assert_same(factor, ours)
            assert factor.stride() == theirs.stride()


def test_svdvals(device):
    a = torch.randn(7, 3, 4).to(device).mT
    assert_same(routed(lambda: torch.linalg.svdvals(a)), omf.svdvals(a))
    out = a.new_empty(7, 3)
    assert routed(lambda: torch.linalg.svdvals(a, out=out)) is out
    assert_same(out, omf.svdvals(a))


@pytest.mark.parametrize(
    "function", [torch.linalg.pinv, lambda a: torch.svd(a).S, partial(torch.norm, p="nuc")]
)
def test_what_torch_builds_on_svd(function):
    a = torch.randn(5, 3, dtype=torch.float64)
    torch.testing.assert_close(routed(lambda: function(a)), function(a))


@BOTH
@pytest.mark.parametrize(
    "a",
    [
        torch.eye(3, dtype=torch.complex64),
        torch.eye(3, dtype=torch.float16),
        torch.eye(3, dtype=torch.int64),
        torch.ones(3),
        torch.ones(2, 0, 3),
        torch.eye(33),
        torch.eye(25, dtype=torch.float64),
        torch.ones(0, 3, 3),
    ],
    ids=["complex", "half", "integer", "1-d", "empty", "large", "large float64", "no matrices"],
)
def test_other_input_is_torchs(function, a):
    assert_left_to_torch(lambda: function(a))


def test_a_very_long_matrix_is_torchs():
    a = torch.randn(65537, 2)
    routed(lambda: torch.linalg.svdvals(a[1:]))
    assert_left_to_torch(lambda: torch.linalg.svdvals(a))


def test_full_factors_past_our_limit_are_torchs():
    a = torch.randn(50000, 2).expand(1 << 20, -1, -1)  # so many that torch refuses at once
    assert_left_to_torch(lambda: torch.linalg.svd(a))


@BOTH
def test_a_driver_is_torchs(function):
    assert_left_to_torch(lambda: function(torch.eye(3), driver="gesvd"))


@pytest.mark.npu
@BOTH
def test_what_the_npu_kernel_lacks_is_torch_npus(function):
    for a in (torch.randn(33, 17), torch.randn(2, 2049), torch.randn(3, 3, dtype=torch.float64)):
        assert_left_to_torch(partial(function, a.to("npu")), "npu")


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback(
        "factors = torch.linalg.svd(x); torch.linalg.svd(x, out=tuple(factors)); "
        "torch.linalg.svdvals(x); torch.linalg.svdvals(x, out=factors.S)"
    )


@BOTH
def test_nan_raises_on_the_cpu_as_torch_documents(function):
    a = torch.randn(3, 2, 2)
    a[1, 0, 1] = torch.nan
    with omf.override(), pytest.raises(torch.linalg.LinAlgError, match="Batch element 1"):
        function(a)


def test_out_is_not_cast():
    outs = tuple(torch.empty(0, dtype=torch.float64) for _ in range(3))
    with omf.override(), pytest.raises(RuntimeError, match="Expected out tensor to have dtype"):
        torch.linalg.svd(torch.eye(3), out=outs)


def test_torchs_derivative_works_on_our_factors():
    def polar(a):
        u, s, vh = torch.linalg.svd(a, full_matrices=False)
        return u @ vh, s, torch.linalg.svdvals(a)

    a = torch.randn(3, 2, dtype=torch.float64, requires_grad=True)
    with omf.override():
        assert torch.autograd.gradcheck(polar, a, check_forward_ad=True)
        assert "_linalg_svd" in kernels_run(lambda: polar(a))


@BOTH
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_autocast_keeps_torchs_types(function, dtype):
    a = torch.randn(4, 3).to(dtype)
    with torch.autocast("cpu"):
        expected, actual = function(a), routed(lambda: function(a))
    assert [x.dtype for x in actual] == [x.dtype for x in expected]


def test_the_derivative_stays_torchs():
    a = torch.randn(3, 3, requires_grad=True)
    assert routed(lambda: torch.linalg.svd(a)).U.grad_fn.name() == "LinalgSvdBackward0"


def test_a_checkpoint_recomputes_the_vectors_with_the_same_signs():
    a = torch.randn(100, 3, 3, dtype=torch.float64)
    assert (routed(lambda: torch.linalg.svd(a).U) * torch.linalg.svd(a).U).min() < -0.5
    route_safety.check_saved_tensors(lambda a: torch.linalg.svd(a).U, a)
    route_safety.check_checkpoints(lambda a: torch.linalg.svd(a).U, a)


@pytest.mark.slow
def test_compiled_code_is_routed():
    spellings = [lambda a: torch.linalg.svd(a).U, torch.linalg.svdvals, lambda a: a.svd().S]
    route_safety.check_compiled(spellings, torch.randn(20, 3, 3))


@pytest.mark.slow
def test_a_forked_child_does_not_hang():
    route_safety.assert_a_forked_child_finishes("torch.linalg.svd(torch.rand(1000, 3, 3))")


@pytest.mark.parametrize("shape", [(3, 3), (16, 16), (32, 32), (100, 8), (1000, 32)])
def test_batched_and_looped_results_are_equal(shape):
    a = torch.randn(9, *shape)
    with omf.override():
        assert_same(torch.linalg.svdvals(a), torch.stack([*map(torch.linalg.svdvals, a)]))


def test_a_shape_at_which_torch_is_faster_is_torchs():
    a = torch.randn(1000, 32)
    assert_left_to_torch(lambda: torch.linalg.svdvals(a))


def test_a_lazily_negated_matrix_is_read_with_its_sign():
    a = torch.randn(4, 3, 3)
    u, s, vh = routed(lambda: torch.linalg.svd(torch._neg_view(a)))
    torch.testing.assert_close(u * s[:, None] @ vh, -a)
