"""torch's own OpInfo inputs, with and without `override()`. Where they differ, mpmath decides."""

from contextlib import nullcontext
from functools import cache

import hypothesis
import mpmath
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import FLOATS, operators_called

TYPES = (*FLOATS, torch.bool, torch.uint8, torch.int64, torch.complex64)
MAX_ELEMENTS = 20_000  # leaves out the random matrix of a million elements, too slow for mpmath
IN_PLACE_SAMPLES = 15  # later ones hold -5e6, where torch's polygamma takes five million steps


@pytest.fixture(scope="module")
def op_db():
    """Importing it freezes torch's backend flags and loads a hypothesis profile, for good."""
    profile = hypothesis.settings.get_current_profile_name()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.backends, "disable_global_flags", lambda: None)
        from torch.testing._internal.common_methods_invocations import op_db
    hypothesis.settings.load_profile(profile)
    return op_db


def entries(op_db, name, plugin):
    if plugin not in omf.__all__:
        pytest.skip(f"{plugin} is not installed")
    found = [op for op in op_db if op.name == name]
    assert found
    return found


def polygamma(x, n):
    if mpmath.isinf(x):
        return mpmath.nan if x < 0 else mpmath.inf if n == 0 else 0
    if x > 0:
        return mpmath.psi(n, x)
    if not (part := mpmath.frac(x)):
        return mpmath.inf if n % 2 else None  # even orders have no limit at a pole
    # By reflection, as mpmath would otherwise step through every integer down to x.
    periodic = mpmath.diff(lambda t: mpmath.pi * mpmath.cot(mpmath.pi * t), part, n)
    with mpmath.workdps(17):
        mirrored = mpmath.psi(n, 1 - x)
    return (-1) ** n * mirrored - periodic


def log_ndtr(x, order):
    if x < -1e9:  # the next terms are below float64's precision
        return -x if order else -x * x / 2 - mpmath.log(-x * mpmath.sqrt(2 * mpmath.pi))
    if x > 40:
        return 0
    if order:
        return mpmath.npdf(x) / mpmath.ncdf(x)
    return mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x))


def ndtri(x, order):
    if not 0 <= x <= 1:
        return mpmath.nan
    y = mpmath.sqrt(2) * mpmath.erfinv(2 * x - 1)
    return mpmath.sqrt(2 * mpmath.pi) * mpmath.exp(y * y / 2) if order else y


def digamma(x, order, n=0):
    return polygamma(x, n + order)


@cache
@mpmath.workdps(40)
def exact(reference, x, *arguments):
    return reference(mpmath.mpf(x), *arguments)


def close(a, b):
    """By the default tolerances of torch.testing."""
    rtol, atol = torch.testing._comparison.default_tolerances(a.dtype)
    return torch.isclose(a.double(), b.double(), rtol, atol, equal_nan=True)


def outcome(context, function, x, *arguments):
    """The results and the gradient, or the first line of the error."""
    x = x.detach().requires_grad_(x.is_floating_point() or x.is_complex())
    try:
        with context():
            result = function(x, *arguments)
            if not x.requires_grad:
                return [result]
            return [result.detach(), *torch.autograd.grad(result, x, torch.ones_like(result))]
    except (RuntimeError, TypeError) as error:
        return f"{type(error).__name__}: {str(error).splitlines()[0]}"


def assert_torch_is_wrong_where_they_differ(ours, theirs, x, reference, *arguments):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    differ = ~close(ours, theirs)
    cases = zip(x[differ].tolist(), ours[differ], theirs[differ], strict=True)
    for point, our_value, their_value in {case[0]: case for case in cases}.values():
        truth = exact(reference, point, *arguments)
        case = (point, arguments, our_value, their_value, truth)
        assert truth is not None, case
        rounded = torch.tensor(float(truth), dtype=torch.float64).to(ours.dtype)
        assert close(our_value, rounded), case
        if rounded.isfinite():
            assert not abs(their_value.item() - truth) <= abs(our_value.item() - truth), case


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(
    ("name", "plugin", "reference"),
    [
        ("special.log_ndtr", "logndtr", log_ndtr),
        ("special.ndtri", "ndtri", ndtri),
        ("digamma", "polygamma", digamma),
        ("polygamma", "polygamma", digamma),
        ("special.polygamma", "polygamma", digamma),
    ],
)
def test_special_functions(op_db, name, plugin, reference, dtype):
    # polygamma's entries after the second repeat its inputs, order included.
    for op in entries(op_db, name, plugin)[:2]:
        check_special_function(op, plugin, reference, dtype)


def check_special_function(op, plugin, reference, dtype):
    # These entries list no error inputs, so the types that torch refuses stand in for them.
    generate = op.sample_inputs if dtype.is_complex else op.reference_inputs
    samples = [s for s in generate("cpu", dtype) if s.input.numel() <= MAX_ELEMENTS]
    functions = [op.op]
    if op.inplace_variant:
        functions.append(lambda x, *n: op.inplace_variant(x.clone(), *n))
    if not dtype.is_complex:
        first = samples[0]
        ran = operators_called(lambda: outcome(omf.override, op.op, first.input, *first.args))
        assert f"_omf::{plugin}" in ran
    for index, sample in enumerate(samples):
        x, arguments = sample.input, (*sample.args, *sample.kwargs.values())
        for function in functions if index < IN_PLACE_SAMPLES else functions[:1]:
            ours = outcome(omf.override, function, x, *arguments)
            theirs = outcome(nullcontext, function, x, *arguments)
            if plugin != "polygamma" and dtype in (torch.float16, torch.bfloat16):
                assert "not implemented for" in theirs
                theirs = [y.to(dtype) for y in outcome(nullcontext, function, x.float())]
            if isinstance(theirs, str) or isinstance(ours, str):
                assert ours == theirs
                continue
            assert ours[0].stride() == theirs[0].stride() or x.numel() <= 1
            for order, pair in enumerate(zip(ours, theirs, strict=True)):
                assert_torch_is_wrong_where_they_differ(*pair, x, reference, order, *arguments)


def svd_outcome(context, op, sample):
    """What does not depend on the vectors' signs, and its gradient."""
    a = sample.input.detach().requires_grad_()
    with context():
        result = op(a, *sample.args, **sample.kwargs)
        factors = result if isinstance(result, tuple) else (result,)
        invariant = sample.output_process_fn_grad(result)
        parts = invariant if isinstance(invariant, tuple) else (invariant,)
        gradient = torch.autograd.grad(sum(part.square().sum() + part.sum() for part in parts), a)
    layout = [(factor.dtype, factor.shape, factor.stride()) for factor in factors]
    return (type(result), layout), [*parts, *gradient]


@pytest.mark.parametrize("name", ["linalg.svd", "linalg.svdvals", "svd"])
def test_svd(op_db, name):
    (op,) = entries(op_db, name, "svd")
    # In float32 the vectors are only as well defined as the gaps between singular values allow.
    for dtype, tolerance in [(torch.float64, 1e-10), (torch.float32, 1e-3)]:
        samples = list(op.sample_inputs("cpu", dtype))
        full = next(sample for sample in samples if sample.input.numel())
        assert "_omf::svd" in str(operators_called(lambda s=full: svd_outcome(omf.override, op, s)))
        for sample in samples:
            our_layout, ours = svd_outcome(omf.override, op, sample)
            their_layout, theirs = svd_outcome(nullcontext, op, sample)
            assert our_layout == their_layout
            torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
    # These entries list no error inputs, only the types that they take.
    refused = [torch.ones(3, 3, dtype=t) for t in set(TYPES) - op.supported_dtypes("cpu")]
    for a in [*refused, torch.ones(3), torch.full((3, 3), torch.nan)]:
        error = outcome(nullcontext, op, a)
        assert isinstance(error, str)
        assert outcome(omf.override, op, a) == error
