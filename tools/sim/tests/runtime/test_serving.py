"""Operators that the CPU serves give what they give on CPU tensors."""

import pytest
import torch
from torch_npu.testing.common_utils import create_common_tensor
from torch_npu.testing.testcase import TestCase as VendorCase

import omf_sim
from omf_sim import _refusals

X = torch.linspace(-1, 2, 12).reshape(3, 4).sin()


def derivatives(function, x):
    x = x.clone().requires_grad_()
    (first,) = torch.autograd.grad(function(x).square().sum(), x, create_graph=True)
    return first, *torch.autograd.grad(first.square().sum(), x)


CASES = {
    "numbers": lambda x: (x * 2, 2 - x, x % 0.3, 2**x, x.half() + torch.tensor(0.5)),
    "reductions": lambda x: (x.sum(), x.t().max(0), x[:0].sum(0), x.argsort()),
    "factories": lambda x: (torch.zeros(2, device=x.device), torch.full((2,), 3, device=x.device)),
    "selection": lambda x: (torch.where(x > 0, x, 0.0), x[x > 0], x[torch.tensor([2, 0])]),
    "lists": lambda x: (torch.cat([x, x]), torch._foreach_mul([x, x[0]], 2)),
    "in place": lambda x: (x[:, ::2].mul_(2), x[0].expand(2, 4).fill_(3), x.fill_diagonal_(1), x),
    "out": lambda x: torch.sort(x, out=(x.new_empty(0), x.new_empty(0, dtype=torch.long))),
    "linalg.svd": lambda x: (torch.linalg.svd(x), torch.linalg.svdvals(x)),
    "softmax": lambda x: derivatives(lambda a: a.softmax(1), x),
    "products": lambda x: derivatives(lambda a: a.expand(2, 3, 4) @ a.t() / 4, x),
    "products of vectors": lambda x: derivatives(lambda a: (a[0] @ a.t()) @ (a @ a[1]) / 9, x),
    "torch.func": lambda x: torch.func.vmap(torch.func.hessian(lambda a: a.sin().prod()))(x),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_matches_the_cpu(case):
    actual = case(X.npu())
    assert all(tensor.is_npu for tensor in torch.utils._pytree.tree_leaves(actual))
    torch.testing.assert_close(actual, case(X.clone()), check_device=False, rtol=1e-4, atol=1e-5)


def test_compile():
    x = X.npu().requires_grad_()
    torch.compile(lambda a: (a * 2).sin().sum(), backend="aot_eager")(x).backward()
    torch.testing.assert_close(x.grad.cpu(), 2 * (2 * X).cos())


def test_printing():
    assert repr(torch.arange(2.0, device="npu:1")) == "tensor([0., 1.], device='npu:1')"


def test_random_numbers_follow_the_devices_generator():
    torch.manual_seed(1)
    state = torch.get_rng_state()
    first, second = (torch.randn(9, device="npu").tolist() for _ in range(2))
    assert first != second
    assert torch.equal(torch.get_rng_state(), state)
    own = torch.Generator("npu").manual_seed(1)
    assert torch.randn(9, device="npu", generator=own).tolist() == first


@pytest.mark.parametrize("other", ["cpu", "npu:1"])
def test_mixed_devices_are_refused(other):
    with pytest.raises(RuntimeError, match="same device"):
        X.npu() + X.to(other)


def test_counts_as_a_wait_only_where_a_chip_waits():
    x = X.npu()
    waits = omf_sim.host_waits()
    y = x * 2
    assert omf_sim.host_waits() == waits
    y.nonzero()
    assert omf_sim.host_waits() > waits


@pytest.mark.parametrize("name", ["special_ndtri", "special_log_ndtr", "polygamma"])
def test_what_torch_npu_lacks_is_not_served(name):
    assert "aten::mul.Tensor" in omf_sim.native_operators()
    assert not {f"aten::{name}", f"aten::{name}.out"} & omf_sim.native_operators()
    assert not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}.out", "PrivateUse1")


def test_a_program_can_capture_replace_and_restore_a_served_kernel():
    x = torch.tensor([4.0]).npu()
    original = torch.library.get_kernel("aten::sqrt", "PrivateUse1")
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(
            "sqrt", lambda keys, a: -original.call_boxed(keys, a), "PrivateUse1", with_keyset=True
        )
        assert x.sqrt().item() == -2
    assert x.sqrt().item() == 2


def test_the_vendors_test_kit():
    on_cpu, on_npu = create_common_tensor(["float32", 2, (3, 4)], -1, 1)
    VendorCase.setUpClass()
    VendorCase().assertRtolEqual((on_cpu * 2).numpy(), (on_npu * 2).cpu().numpy())


REFUSED = {
    "bmm": lambda x: torch.bmm(x[None], x.mT[None]),
    "matmul": lambda x: x @ x.mT,
    "masked_fill_": lambda x: x.masked_fill_(torch.ones(3, 4, dtype=torch.bool).npu(), 0),
    "tanh": torch.tanh,
    "eye": lambda x: torch.eye(2, dtype=x.dtype, device="npu"),
}


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex64], ids=str)
@pytest.mark.parametrize("name", REFUSED)
def test_types_that_cann_lacks_are_refused(name, dtype):
    REFUSED[name](X.npu())
    with pytest.raises(RuntimeError, match=f"aten::{name}.*: CANN does not take {dtype}"):
        REFUSED[name](X.to(dtype).npu())


def test_an_index_or_a_number_is_not_held_to_an_operators_types():
    x = X.npu()
    assert x.masked_fill(x > 9, torch.tensor(1.0, dtype=torch.float64)).equal(x)
    torch.nn.functional.nll_loss(x, torch.tensor([0, 1, 2]).npu())


def test_the_table_of_types_names_only_operators_of_torch_npu():
    names = {name.removeprefix("aten::").partition(".")[0] for name in omf_sim.native_operators()}
    listed = _refusals._refused_types()
    assert len(listed) > 200
    assert [name for name in listed if not {name, f"{name}_"} & names] == []
