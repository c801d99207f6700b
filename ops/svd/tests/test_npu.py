"""What is particular to the Ascend kernel. test_svd.py runs on it too."""

import pytest
import torch

from ops_multimodal_fusion import override
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing.checks import (
    assert_same,
    kernels_run,
    npu_launches,
    operators_called,
    private_kernel,
)
from ops_multimodal_fusion.testing.matrices import never_waiting
from ops_multimodal_fusion_svd import contract, svd, svdvals

pytestmark = pytest.mark.npu

HALVES = [torch.float16, torch.bfloat16]


def assert_accurate(a, full_matrices):
    errors = contract.errors(a, *svd(a.npu(), full_matrices))
    assert all(error.max() <= contract.bound(a) for error in errors.values()), (a.shape, errors)


@pytest.mark.parametrize("m", range(1, 33))
def test_every_side(m):
    for n in {1, 2, m // 2 + 1, m, 33 - m}:
        a = torch.randn(3, m, n)
        a[1, :, 0] = 0
        assert_accurate(a, full_matrices=(m + n) % 2 == 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 5)], ids=str)
def test_batches_around_block_and_core_boundaries(shape, dtype):
    a = torch.randn(521, *shape).to(dtype)
    assert_accurate(a, True)
    whole = [x.cpu() for x in svd(a.npu())]
    for count in (1, 7, 8, 9, 319, 320, 321, 384, 385, 511, 512, 513):
        for part, expected in zip(svd(a[-count:].npu()), whole, strict=True):
            assert_same(part, expected[-count:])


@pytest.mark.parametrize("shape", [(400_001, 1, 1), (100_003, 3, 2), (1100, 32, 2)], ids=str)
def test_several_groups_on_each_core(shape):
    a = torch.randn(shape)
    a[::97, :, 0] = 0
    assert_accurate(a, True)


@pytest.mark.parametrize("dtype", [torch.float32, *HALVES], ids=str)
@pytest.mark.parametrize(
    "shape", [(3100, 60, 3), (131, 301, 3), (67, 5, 513), (2, 16, 2047)], ids=str
)
def test_batches_of_long_matrices(shape, dtype):
    a = torch.randn(shape).to(dtype)
    a[::7, 0], a[::5, :, 0] = 0, 0
    assert_accurate(a, False)
    whole = svd(a.npu(), False)
    for part, wide, expected in zip(
        svd(a.mT.contiguous()[-2:].npu().mT, False),
        svd(a[-2:].float().npu(), False),
        whole,
        strict=True,
    ):
        assert_same(part, expected[-2:])
        assert_same(part, wide.to(dtype))


@pytest.mark.simulator
@pytest.mark.parametrize("shape", [(60, 3), (4, 300), (2048, 16)], ids=str)
def test_long_matrices_never_visit_the_host(shape):
    def slopes(a, svd, svdvals):
        u, _, vh = svd(a.requires_grad_(), False)
        return torch.autograd.grad((u @ vh).sum() + svdvals(a).square().sum(), a)[0]

    host = torch.randn(2, *shape)
    a, before = host.npu(), npu_launches()["svd"]
    with override("npu"), never_waiting():
        found = slopes(a, svd, svdvals), slopes(a, torch.linalg.svd, torch.linalg.svdvals)
    exact = slopes(host.double(), torch.linalg.svd, torch.linalg.svdvals).float()
    for slope in found:
        torch.testing.assert_close(slope.cpu(), exact, rtol=1e-4, atol=1e-4)
    assert npu_launches()["svd"] == before + 5  # our svdvals' derivative runs an svd


@pytest.mark.simulator
@pytest.mark.parametrize(
    "shape", [(1, 1), (2, 2), (3, 3), (7, 4), (31, 32), (240, 4), (700, 16)], ids=str
)
def test_with_div_and_sqrt_off_by_an_ulp(shape, monkeypatch):
    monkeypatch.setenv("OMF_SIM_PERTURB", "1")
    a = torch.randn(4000 // (shape[0] * shape[1]) + 4, *shape)
    a[0], a[1], a[2] = 0, 1, torch.eye(*shape) + 1e-7 * a[2]
    assert_accurate(a, max(shape) <= 32)


@pytest.mark.parametrize("saturation", ["on", "off"])
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_half_results_keep_inf_and_nan(dtype, saturation, monkeypatch):
    monkeypatch.setenv("OMF_SIM_SATURATION", saturation)
    a = torch.full((3, 2, 2), torch.finfo(dtype).max, dtype=dtype)
    a[1, 0, 1], a[2, 1, 0] = torch.nan, torch.inf
    u, s, vh = (x.cpu() for x in svd(a.npu()))
    assert s[0, 0] == torch.inf
    assert torch.cat([u[0], vh[0]]).isfinite().all()
    assert all(x[1:].isnan().all() for x in (u, s, vh))


@pytest.mark.parametrize("dtype", [torch.float32, *HALVES], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
def test_dense_input_is_neither_copied_nor_read_by_the_host(dtype, transposed):
    a = torch.randn(3, 5, 4).to(dtype).npu()
    a = a.mT if transposed else a
    before = npu_launches()["svd"]
    called = operators_called(lambda: (svd(a), svdvals(a)))
    assert npu_launches()["svd"] == before + 2
    assert not {"aten::copy_", "aten::_to_copy", "aten::item"} & called


def on_a_950():
    return "Ascend950" in torch.npu.get_device_name()


def test_larger_matrices_are_handed_over():
    a = torch.randn(2, *[1] * 7, 33, 3).npu()
    assert ("svd" in kernels_run(lambda: svd(a))) == on_a_950()
    assert ("aten::_linalg_svd" in operators_called(lambda: svd(a))) != on_a_950()


def test_each_hand_over_warns_once(monkeypatch):
    monkeypatch.setattr(registry.loaded["svd"].plugin.native, "_warned", set())
    inputs = [torch.eye(32), torch.ones(33, 2), torch.ones(2, 40).half(), torch.eye(2).double()]
    inputs = [a.npu() for a in inputs]
    with pytest.warns(RuntimeWarning) as record:
        results = [svd(a) for a in inputs * 2]
    assert all(x.device == inputs[0].device for result in results for x in result)
    warned = [str(warning.message) for warning in record]
    assert len(warned) == 2
    solver = "the CPU" if on_a_950() else "torch_npu"
    assert f"32 rows or columns, so this call runs on {solver}" in warned[0]
    assert "float64 or complex types, so this call runs on the CPU" in warned[1]


def test_the_kernel_refuses_what_it_does_not_cover():
    svd(torch.eye(2).npu())  # loads it
    assert private_kernel("svd")(torch.ones(33, 2).npu(), True) == []
    assert private_kernel("svdvals")(torch.ones(2, 2, dtype=torch.int32).npu()) == []
