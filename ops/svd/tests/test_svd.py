import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ops_multimodal_fusion.testing._engine import disown_the_cpu
from ops_multimodal_fusion.testing.checks import (
    FLOATS,
    LAYOUTS,
    assert_same,
    bytes_allocated,
    kernels_run,
    memory_limited,
    operators_called,
)
from ops_multimodal_fusion_svd import contract, nearest_rotation, svd, svdvals

SINGLE_AND_DOUBLE = (torch.float32, torch.float64)
NPU_TYPES = (torch.float16, torch.bfloat16, torch.float32)
ALL_TYPES = (*FLOATS, torch.complex64, torch.complex128)

# One shape for each way through the CPU kernels.
PATHS = {
    "fixed size": (3, 3),
    "square": (9, 9),
    "tall": (11, 4),
    "wide": (4, 11),
    "long and tall": (101, 5),
    "long and wide": (5, 101),
    "lapack": (35, 33),
}
SHAPES = [
    *PATHS.values(),
    *[(1, 1), (2, 2), (4, 4), (3, 2), (2, 3), (7, 1), (1, 7), (24, 24), (32, 32), (33, 49)],
]


def each(name, values):
    return pytest.mark.parametrize(name, values, ids=str)


each_path = pytest.mark.parametrize("shape", PATHS.values(), ids=PATHS)


def assert_accurate(a, device, full_matrices=False, label=""):
    u, s, vh = svd(a.to(device), full_matrices)
    for name, error in contract.errors(a, u, s, vh).items():
        assert error.max() <= contract.bound(a), f"{label} {tuple(a.shape)}: {name}"
    if contract.is_jacobi(a, device, full_matrices):
        assert_same(svdvals(a.to(device)), s)
    s = s.cpu()
    assert (s[..., :-1] >= s[..., 1:]).all()
    assert not s.signbit().any()


def goes_to_torch_npu(a, device):
    return device == "npu" and a.dtype in NPU_TYPES and max(a.shape[-2:]) > 32


def assert_same_bits(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        assert ours.cpu().numpy().tobytes() == theirs.cpu().numpy().tobytes()


def hard_matrices(m, n, count=6):
    """Batches in float64, by name."""
    rank = min(m, n)

    def noise(rows=m, columns=n):
        return torch.randn(count, rows, columns, dtype=torch.float64)

    def with_values(values):
        left, right = torch.linalg.qr(noise(m, rank)).Q, torch.linalg.qr(noise(n, rank)).Q
        return left * values @ right.mT

    def falling(size):
        return torch.logspace(0, -18, size, dtype=torch.float64)

    eye = torch.eye(m, n, dtype=torch.float64)
    return {
        "gaussian": noise(),
        "zero": 0 * noise(),
        "ones": torch.ones_like(noise()),
        "rank one": noise(m, 1) @ noise(1, n),
        "half rank": noise(m, rank // 2) @ noise(rank // 2, n),
        "zero rows": noise() * (noise(m, 1) > 0),
        "zero columns": noise() * (noise(1, n) > 0),
        "small integers": (0.6 * noise()).round(),
        "triangular": noise().triu(),
        "diagonal": eye * noise(),
        "identity": eye + 0 * noise(),
        "identity + 1e-22": eye + 1e-22 * noise(),
        "identity + 1e-7": eye + 1e-7 * noise(),
        "identity + 1e-4": eye + 1e-4 * noise(),
        "orthogonal": with_values(1),
        "repeated": with_values(1 + torch.arange(rank) // 2),
        "ill conditioned": with_values(falling(rank)),
        "graded rows": noise() * falling(m)[:, None],
        "graded columns": noise() * falling(n).flip(0),
        "scattered scales": noise() * 10 ** (4 * noise()).clamp(-30, 30),
    }


@each("dtype", SINGLE_AND_DOUBLE)
@each("shape", SHAPES)
def test_hard_matrices(shape, dtype, device):
    batches = hard_matrices(*shape, count=6 if device == "cpu" else 2)
    if device == "npu":  # in one call, since a simulated core takes as long for 2 as for 8
        batches = {"all": torch.cat(list(batches.values()))}
    for label, a in batches.items():
        for full_matrices in (False, True):
            assert_accurate(a.to(dtype), device, full_matrices, label)


@each("shape", [(1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (5, 3), (2, 7), (8, 8), (9, 9)])
def test_hard_complex_matrices(shape):
    real, imaginary = hard_matrices(*shape), hard_matrices(*shape)
    batches = {label: torch.complex(real[label], imaginary[label]) for label in real}
    many = torch.randn(4000, *shape, dtype=torch.complex128)
    batches["many scattered"] = many * 10 ** (8 * torch.randn(many.shape, dtype=torch.float64))
    for label, a in batches.items():
        for full_matrices in (False, True):
            assert_accurate(a, "cpu", full_matrices, label)


@each("dtype", ALL_TYPES)
@each_path
def test_types_shapes_and_strides_are_those_of_torch(shape, dtype, device):
    a = torch.randn(2, 3, *shape, dtype=dtype)
    wide = a.to(torch.promote_types(dtype, torch.float32))
    for full_matrices in (False, True):
        assert_accurate(a, device, full_matrices)
        ours = svd(a.to(device), full_matrices)
        theirs = torch.linalg.svd(wide, full_matrices)
        assert type(ours) is type(theirs)
        assert [(x.shape, x.stride()) for x in ours] == [(x.shape, x.stride()) for x in theirs]
        assert [x.dtype for x in ours] == [dtype, a.real.dtype, dtype]
    tolerance = contract.bound(a) * theirs.S.max().item()
    assert (svdvals(a.to(device)).cpu() - theirs.S).abs().max() <= tolerance


# Either side of each change of the NPU's solver, and the largest.
@pytest.mark.npu
@each("shape", [(33, 1), (3, 60), (240, 4), (64, 16), (65, 16), (1, 241), (7, 333), (2048, 16)])
def test_hard_long_matrices_stay_on_the_npu(shape):
    a = torch.cat(list(hard_matrices(*shape, count=1).values())).float()
    a = torch.cat([a, a[:1] * 1e-36, a[:1] * 1e36])
    assert contract.is_jacobi(a, "npu")
    assert_accurate(a, "npu")
    clean = svd(a[:3].npu(), False)
    a = a[[0, 0, 1, 0, 2, 0]].mT.contiguous().mT
    a[1, 0, 0], a[3, -1, -1], a[5, -1, 0] = math.nan, math.inf, -math.inf
    found = [x.cpu() for x in svd(a.npu(), False)]
    assert all(x[1::2].isnan().all() for x in found)
    assert_same_bits([x[::2] for x in found], clean)


@each("shape", [(2000, 9), (9, 2000), (4096, 32), (131072, 1), (131073, 1), (2, 70000), (95, 32)])
def test_long_matrices(shape, device):
    assert_accurate(1 + torch.randn(2, *shape), device)


@each("dtype", [*SINGLE_AND_DOUBLE, torch.complex64])
def test_lapack_on_a_large_matrix_of_ones(dtype):
    """Its worst case: the largest singular value is 300 times the largest entry."""
    assert_accurate(torch.ones(300, 300, dtype=dtype), "cpu")


@pytest.mark.parametrize(
    ("dtype", "scales"),
    [
        (torch.float32, [1e-36, 1e-20, 1, 1e20, 1e36]),
        (torch.bfloat16, [1e-36, 1, 1e36]),
        (torch.complex64, [1e-36, 1, 1e36]),
        (torch.float64, [1e-305, 1e-160, 1, 1e160, 1e305]),
        (torch.complex128, [1e-305, 1, 1e305]),
    ],
)
@each_path
def test_extreme_scales_in_one_batch(shape, dtype, scales, device):
    a = torch.randn(len(scales), *shape, dtype=torch.promote_types(dtype, torch.float64))
    assert_accurate(
        (a * torch.tensor(scales, dtype=torch.float64)[:, None, None]).to(dtype), device
    )


@each("dtype", SINGLE_AND_DOUBLE)
@each_path
def test_ends_of_the_range(shape, dtype):
    info = torch.finfo(dtype)
    for size in (info.smallest_normal * info.eps, info.max):
        u, s, vh = svd(torch.eye(*shape, dtype=dtype) * size, full_matrices=False)
        torch.testing.assert_close(s, torch.full_like(s, size), rtol=2 * info.eps, atol=0)
        torch.testing.assert_close(u @ vh, torch.eye(*shape, dtype=dtype))


def test_a_small_singular_value_survives(device):
    """AᵀA would round to a singular matrix. The exact values are sqrt(2 + d²) and d."""
    d = 2.0**-15
    s = svdvals(torch.tensor([[1, 1], [d, 0], [0, d]]).to(device)).cpu()
    torch.testing.assert_close(s, torch.tensor([math.sqrt(2 + d * d), d]), rtol=1e-5, atol=0)


@each("shape", [(3, 3), (9, 9), (11, 4), (101, 5), (32, 32)])
def test_jacobi_keeps_the_digits_of_small_columns(shape, device):
    """Which shows that Jacobi ran: LAPACK's bidiagonal form loses them."""
    columns = torch.linalg.qr(torch.randn(50, *shape)).Q + 0.02 * torch.randn(50, *shape)
    a = columns * torch.logspace(-8, 0, shape[1])
    exact = torch.linalg.svdvals(a.double())
    torch.testing.assert_close(svdvals(a.to(device)).cpu().double(), exact, rtol=1e-5, atol=0)


@given(st.data(), st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_any_small_matrix(data, m, n, full_matrices):
    entry = st.floats(-(2.0**100), 2.0**100, width=32)
    a = torch.tensor(data.draw(st.lists(entry, min_size=m * n, max_size=m * n))).view(m, n)
    if not 0 < a.abs().max() < 1e-36:
        assert_accurate(a, "cpu", full_matrices)


@each("dtype", [*SINGLE_AND_DOUBLE, torch.complex64, torch.complex128])
@each_path
def test_nan_and_inf_spoil_only_their_matrix(shape, dtype, device):
    clean = torch.randn(7, *shape, dtype=dtype)
    a = clean.clone()
    a[1, 0, 0], a[3, -1, -1], a[4, 1, 2] = math.nan, math.inf, -math.inf
    a, clean = a.to(device), clean.to(device)
    for ours, expected in zip([*svd(a), svdvals(a)], [*svd(clean), svdvals(clean)], strict=True):
        ours, expected = ours.cpu(), expected.cpu()
        assert ours[[1, 3, 4]].isnan().all()
        assert_same(ours[[0, 2, 5, 6]], expected[[0, 2, 5, 6]])


@each("dtype", [*SINGLE_AND_DOUBLE, torch.complex64, torch.complex128])
@each_path
def test_neighbours_and_position_change_no_bit(shape, dtype, device):
    a = torch.cat(list(hard_matrices(*shape, count=2).values())).to(dtype)
    if goes_to_torch_npu(a, device):
        a = a[..., :32, :32]  # the bits of torch_npu's solver are its own affair
    together = [x.cpu() for x in svd(a.to(device))]
    for i in range(0, len(a), 1 if device == "cpu" else 3):
        assert_same_bits(svd(a[i].to(device)), [x[i] for x in together])


@each("dtype", SINGLE_AND_DOUBLE)
@each("shape", [(12, 12), (17, 17), (24, 24), (31, 31), (32, 32), (40, 21), (100, 20)])
def test_a_few_large_matrices_have_the_bits_of_a_batch(shape, dtype):
    """They are solved in turn, with the lanes along each."""
    a = torch.cat(list(hard_matrices(*shape, count=1).values())).to(dtype)
    together, values = svd(a, False), svdvals(a)
    for part in [*range(len(a)), slice(0, 2), slice(3, 6), slice(16, 19)]:
        assert_same_bits(svd(a[part], False), [x[part] for x in together])
        assert_same_bits([svdvals(a[part])], [values[part]])


@each("shape", [(2001, 3, 3), (99, 9, 9), (19, 101, 5), (5, 35, 33), (1, 300, 300), (1, 20000, 9)])
def test_thread_count_changes_no_bit(shape, set_threads):
    if shape[0] == 1 and not torch.backends.mkl.is_available():
        pytest.skip("only MKL's LAPACK can be held to one thread")
    a = torch.randn(shape)
    set_threads(1)
    expected = [*svd(a, False), svdvals(a)]
    set_threads(3)
    assert_same_bits([*svd(a, False), svdvals(a)], expected)


@each("layout", [name for name in LAYOUTS if name != "0-d"])
@each("dtype", [torch.float16, torch.float32, torch.complex64])
@each("shape", [(4, 4), (6, 9), (200, 5), (35, 68)])
def test_layouts(shape, dtype, layout, device):
    a = LAYOUTS[layout](torch.randn(3, 4, *shape, dtype=dtype).to(device))
    clean = a.resolve_neg().clone(memory_format=torch.contiguous_format)
    assert_same_bits([*svd(a), svdvals(a)], [*svd(clean), svdvals(clean)])


def test_lazily_conjugated():
    a = torch.randn(2, 4, 3, dtype=torch.complex64).mH
    assert_same_bits(svd(a), svd(a.resolve_conj()))


@each("layout", ["contiguous", "transposed", "permuted", "channels_last"])
def test_torch_allocates_only_the_outputs(layout):
    a = LAYOUTS[layout](torch.randn(9, 8, 7, 6))
    assert bytes_allocated(lambda: svd(a)) == sum(x.nbytes for x in svd(a))


def test_offsets_past_two_to_the_31():
    """Only the pages that hold the two matrices are ever touched."""
    a = torch.empty(2**31 + 16).as_strided((2, 3, 3), (2**31 + 7, 3, 1))
    a.copy_(torch.randn(2, 3, 3))
    assert_same_bits(svd(a), svd(a.contiguous()))


@each("full_matrices", [False, True])
def test_empty(full_matrices, device):
    for batch, m, n in itertools.product([(), (0,), (2, 1), (0, 2)], [0, 2], [0, 3]):
        a = torch.randn(*batch, m, n)
        if a.numel() == 0:
            u, s, vh = svd(a.to(device), full_matrices)
            theirs = torch.linalg.svd(a, full_matrices)
            assert_same(u, torch.eye(*theirs.U.shape[-2:]).expand_as(theirs.U))
            assert_same(vh, torch.eye(*theirs.Vh.shape[-2:]).expand_as(theirs.Vh))
            assert_same(s, theirs.S)
            assert_same(svdvals(a.to(device)), theirs.S)


@each("dtype", [torch.float16, torch.float32, torch.complex64])
@each("shape", [(3, 3), (2, 1, 5, 1), (1, 1, 4), (2, 40, 33), (2, 0, 3), (0, 3, 2)])
def test_meta_tensors_match_real_ones(shape, dtype, device):
    def describe(a):
        outputs = [*svd(a), *svd(a, False), svdvals(a)]
        return [(x.shape, x.stride(), x.dtype) for x in outputs]

    a = torch.randn(shape, dtype=dtype)
    assert describe(a.to("meta")) == describe(a.to(device))


def test_our_kernels_run(device):
    a = torch.randn(4, 3, 3).to(device)
    called = operators_called(lambda: (svd(a), svdvals(a)))
    assert kernels_run(lambda: (svd(a), svdvals(a))) == ["svd", "svdvals"]
    assert not any("linalg" in name for name in called)


@each("dtype", [torch.bfloat16, torch.float32])
def test_devices_without_our_kernels_get_torchs(dtype, monkeypatch):
    a = torch.randn(2, 5, 3, dtype=dtype)
    strides = [x.stride() for x in svd(a)]
    disown_the_cpu(monkeypatch.setattr)
    for ours, theirs in zip(svd(a), torch.linalg.svd(a.float()), strict=True):
        assert_same(ours, theirs.to(dtype))
    assert_same(svdvals(a), torch.linalg.svdvals(a.float()).to(dtype))
    assert [x.stride() for x in svd(a)] == strides


@each("function", ["svd", "svdvals"])
@pytest.mark.parametrize(
    ("a", "message"),
    [
        (torch.ones(3), r"at least 2 dimensions, got shape \(3,\)"),
        (torch.ones(()), r"at least 2 dimensions, got shape \(\)"),
        (torch.ones(3, device="meta"), "at least 2 dimensions"),
        (torch.ones(2, 2, dtype=torch.int64), "got torch.int64"),
        (torch.eye(2).to_sparse(), "strided"),
        (torch.ones(1, 1).expand(20001, 20001), "at most 20000.* got 20001 x 20001"),
    ],
)
def test_bad_input(function, a, message):
    with pytest.raises(RuntimeError, match=f"{function}: .*{message}"):
        getattr(torch.ops.ops_multimodal_fusion, function)(a)


@pytest.mark.parametrize(
    ("function", "shape", "message"),
    [
        (svd, (46000, 3), r"a result of 8464000000 bytes .* full_matrices=False"),
        (svdvals, (2**30, 3, 3), "a result of 12884901888 bytes"),
        (svdvals, (20000, 20000), "a workspace of 1600000000 bytes"),
        (nearest_rotation, (2**26, 3, 3), "a result of 2415919104 bytes"),
    ],
)
def test_too_little_memory(function, shape, message):
    message = f"{function.__name__}: out of memory: asked for {message}"
    with pytest.raises(RuntimeError, match=message), memory_limited(1 << 30):
        function(torch.ones(1).expand(shape))


def test_an_enormous_full_factor_is_refused():
    with pytest.raises(RuntimeError, match="got 100000 x 3 with full_matrices=True"):
        svd(torch.ones(100000, 3))
