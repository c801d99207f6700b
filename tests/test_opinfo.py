"""torch's own OpInfo inputs, with and without `override()`. Where they differ, mpmath decides."""

import math
import re
from contextlib import nullcontext
from functools import cache, partial

import hypothesis
import mpmath
import pytest
import torch
from torch.utils._pytree import tree_leaves

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing._ulp import bounds
from ops_multimodal_fusion.testing.checks import FLOATS, kernels_run

pytestmark = pytest.mark.slow

ENTRIES = {
    name: (plugin, functions)
    for plugin in registry.loaded
    for name, functions in getattr(contract_of(plugin), "OPINFO", {}).items()
}
WHOLE = (torch.bool, torch.uint8, torch.int64)
TYPES = (*FLOATS, *WHOLE, torch.complex64)
MAX_ELEMENTS = 20_000  # leaves out the random matrix of a million elements, too slow for mpmath
IN_PLACE_SAMPLES = 15  # later ones hold -5e6, where torch may take five million steps


@pytest.fixture(scope="module")
def op_db():
    """Importing it freezes torch's backend flags and loads a hypothesis profile, for good."""
    profile = hypothesis.settings.get_current_profile_name()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.backends, "disable_global_flags", lambda: None)
        from torch.testing._internal.common_methods_invocations import op_db
    hypothesis.settings.load_profile(profile)
    return op_db


def entries(op_db, name):
    found = [op for op in op_db if op.name == name]
    assert found
    return found


@cache
@mpmath.workdps(40)
def exact(name, order, point, scalars):
    """Order 0 is the value, and the others are the slope in each input."""
    function = ENTRIES[name][1](*scalars)[order]
    return mpmath.nan if any(map(math.isnan, point)) else function.exact(*map(mpmath.mpf, point))


def close(a, b):
    """By the default tolerances of torch.testing."""
    rtol, atol = torch.testing._comparison.default_tolerances(a.dtype)
    return torch.isclose(a.double(), b.double(), rtol, atol, equal_nan=True)


def outcome(function, *arguments):
    """The result and the gradients, or the first line of the error."""
    arguments = [
        x.detach().requires_grad_(x.is_floating_point() or x.is_complex())
        if torch.is_tensor(x)
        else x
        for x in arguments
    ]
    inputs = [x for x in arguments if torch.is_tensor(x)]
    try:
        result = function(*arguments)
        if not all(x.requires_grad for x in inputs):
            return [result]
        return [result.detach(), *torch.autograd.grad(result, inputs, torch.ones_like(result))]
    except (RuntimeError, TypeError) as error:
        return f"{type(error).__name__}: {str(error).splitlines()[0]}"


def assert_torch_is_wrong_where_they_differ(ours, theirs, inputs, truth_at, function):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    differ = ~close(ours, theirs)
    points = zip(*(x[differ].tolist() for x in inputs), strict=True)
    cases = zip(points, ours[differ], theirs[differ], strict=True)
    for point, our_value, their_value in {case[0]: case for case in cases}.values():
        truth = truth_at(point)
        case = (truth_at, point, our_value, their_value, truth)
        rounded = torch.tensor(float(truth), dtype=torch.float64).to(ours.dtype)
        if their_value.isfinite() and not close(their_value, rounded):
            at = tuple(torch.tensor([x], dtype=ours.dtype) for x in point)
            if math.isinf(bounds(function, at)[0]):  # as in a wave whose phase is lost to both
                continue
        assert close(our_value, rounded), case
        if rounded.isfinite():
            assert not abs(their_value.item() - truth) <= abs(our_value.item() - truth), case


def assert_runs_a_kernel_of(plugin, call):
    assert set(kernels_run(call)) & {op.name for op in registry.loaded[plugin].plugin.operators}


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("name", [name for name, (_, functions) in ENTRIES.items() if functions])
def test_special_functions(op_db, name, dtype):
    # A family's entries after the second repeat its inputs, scalars included.
    for op in entries(op_db, name)[:2]:
        check_special_function(op, dtype)


def check_sample(name, ours, function, inputs, scalars):
    dtype = inputs[0].dtype
    theirs, served = outcome(function, *inputs, *scalars), inputs
    if dtype in FLOATS[:2] and isinstance(theirs, str) and "not implemented for" in theirs:
        served = [x.float() for x in inputs]
        wide = outcome(function, *served, *scalars)
        theirs = wide if isinstance(wide, str) else [y.to(dtype) for y in wide]
    if dtype in WHOLE and isinstance(theirs, str) and not isinstance(ours, str):  # we promote them
        assert "not implemented for" in theirs
        theirs = [function(*(x.float() for x in inputs), *scalars)]
    if isinstance(theirs, str) and re.search("derivative for|does not require grad", theirs):
        with torch.no_grad():  # torch has no derivative to compare
            theirs, ours = [function(*served, *scalars).to(dtype)], ours[:1]
    if isinstance(theirs, str) or isinstance(ours, str):
        assert ours == theirs
        return
    assert ours[0].stride() == theirs[0].stride() or ours[0].numel() <= 1
    for order, pair in enumerate(zip(ours, theirs, strict=True)):
        truth_at = partial(exact, name, order, scalars=scalars)
        assert_torch_is_wrong_where_they_differ(
            *pair, inputs, truth_at, ENTRIES[name][1](*scalars)[order]
        )


def check_special_function(op, dtype):
    # These entries list no error inputs, so the types that torch refuses stand in for them.
    generate = op.sample_inputs if dtype.is_complex else op.reference_inputs
    samples = [
        s for s in generate("cpu", dtype) if torch.as_tensor(s.input).numel() <= MAX_ELEMENTS
    ]
    functions = [op.op]
    if op.inplace_variant:
        functions.append(lambda x, *rest: op.inplace_variant(x.clone(), *rest))
    if not dtype.is_complex:
        first = partial(outcome, op.op, samples[0].input, *samples[0].args)
        with omf.override():
            assert_runs_a_kernel_of(ENTRIES[op.name][0], first)
    cases = []
    for index, sample in enumerate(samples):
        arguments = (sample.input, *sample.args, *sample.kwargs.values())
        if hasattr(op, "supports_one_python_scalar"):  # binary, so a number is an input too
            arguments = [x if torch.is_tensor(x) else torch.tensor(x).to(dtype) for x in arguments]
        # Broadcast first, so that each gradient is a slope and not a sum of them.
        inputs = torch.broadcast_tensors(*filter(torch.is_tensor, arguments))
        scalars = tuple(x for x in arguments if not torch.is_tensor(x))
        for function in functions if index < IN_PLACE_SAMPLES else functions[:1]:
            cases.append((function, inputs, scalars))
    with omf.override():
        found = [outcome(function, *inputs, *scalars) for function, inputs, scalars in cases]
    for ours, case in zip(found, cases, strict=True):
        check_sample(op.name, ours, *case)


def matrix_outcome(context, op, sample):
    """What does not depend on the vectors' signs, and its gradients."""
    inputs = [
        x.detach().requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x
        for x in (sample.input, *sample.args)
    ]
    with context():
        result = op(*inputs, **sample.kwargs)
        factors = result if isinstance(result, tuple) else (result,)
        invariant = sample.output_process_fn_grad(result)
        parts = invariant if isinstance(invariant, tuple) else (invariant,)
        loss = sum(part.square().sum() + part.sum() for part in parts)
        if op.name == "matrix_exp" and result.numel():  # torch's loses digits to a large gradient
            loss = loss / result.detach().abs().max()
        leaves = [x for x in inputs if torch.is_tensor(x) and x.requires_grad]
        gradients = torch.autograd.grad(loss, leaves)
    layout = [(factor.dtype, factor.shape, factor.stride()) for factor in factors]
    return (type(result), layout), [*parts, *gradients]


@pytest.mark.parametrize(
    "name", [name for name, (_, functions) in ENTRIES.items() if not functions]
)
def test_matrix_functions(op_db, name):
    op = entries(op_db, name)[0]
    # In float32 the vectors are only as well defined as the gaps in the spectrum allow.
    for dtype, tolerance in [(torch.float64, 1e-10), (torch.float32, 1e-3)]:
        samples = list(op.sample_inputs("cpu", dtype))
        full = next(
            s for s in samples if all(x.numel() for x in (s.input, *s.args) if torch.is_tensor(x))
        )
        assert kernels_run(partial(matrix_outcome, omf.override, op, full))
        for sample in samples:
            our_layout, ours = matrix_outcome(omf.override, op, sample)
            their_layout, theirs = matrix_outcome(nullcontext, op, sample)
            assert our_layout == their_layout
            torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)

    def both_outcomes(a):
        found = []
        for context in omf.override, nullcontext:
            try:
                with context():
                    found.append(op(a, *full.args, **full.kwargs))
            except RuntimeError as error:
                found.append(f"{type(error).__name__}: {str(error).splitlines()[0]}")
        return found

    # These entries list no error inputs, only the types that they take.
    refused = [full.input.to(t) for t in set(TYPES) - op.supported_dtypes("cpu")]
    for a in [*refused, torch.ones(3)]:
        ours, theirs = both_outcomes(a)
        if isinstance(theirs, str):
            assert ours == theirs
        else:
            assert name == "lu_unpack", "which takes more types than its entry lists"
            torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    ours, theirs = both_outcomes(torch.full_like(full.input, torch.nan))
    if isinstance(theirs, str):
        assert ours == theirs
    else:
        first = (tree_leaves(found)[0] for found in (ours, theirs))
        torch.testing.assert_close(*first, equal_nan=True)
