"""Every elementwise function follows torch in `out`, numbers, jagged tensors and tracing."""

import inspect

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same

FUNCTIONS = [
    function
    for function in map(vars(omf).get, omf.__all__)
    if "out" in inspect.signature(function).parameters
]
pytestmark = pytest.mark.parametrize("f", FUNCTIONS, ids=lambda f: f.__name__)


def required(f):
    parameters = inspect.signature(f).parameters.values()
    return [parameter for parameter in parameters if parameter.default is parameter.empty]


def arguments(f, make=lambda x: x, shape=(4, 6), dtype=torch.float32):
    """Input i lies in the i-th fifth of (0.1, 0.9), so that the inputs are in rising order."""
    return [
        2 if p.annotation is int else make(((torch.rand(shape) + i) / 5 + 0.1).to(dtype))
        for i, p in enumerate(required(f))
    ]


def places_of_inputs(f):
    return [i for i, parameter in enumerate(required(f)) if parameter.annotation is not int]


def test_out_is_an_ordinary_last_parameter(f, device):
    given = arguments(f, lambda x: x.to(device))
    *before, last = inspect.signature(f).parameters.values()
    out = torch.empty(0).to(device)
    assert last.name == "out"
    assert f(*given, *(p.default for p in before[len(given) :]), out) is out
    assert_same(out, f(*given))


def test_out_may_be_wider_than_the_result(f, device):
    given = arguments(f, lambda x: x.to(device), dtype=torch.float16)
    assert_same(f(*given, out=torch.empty(4, 6).to(device)), f(*given).cpu().float())


@pytest.mark.parametrize("shift", [-3, 3])
def test_out_may_overlap_an_input(f, shift, device):
    x, *rest = arguments(f, lambda x: x.to(device), shape=(300,))
    expected = f(x, *rest)
    buffer = torch.cat([torch.zeros(3), x.cpu(), torch.zeros(3)]).to(device)
    assert_same(f(buffer[3:303], *rest, out=buffer[3 + shift : 303 + shift]), expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (torch.zeros(24), r"out must have the shape \(4, 6\) or be empty, got \(24,\)"),
        (torch.zeros(4, 6).int(), "out must be able to hold torch.float32, got torch.int32"),
        (torch.zeros(6).expand(4, 6), r"out must not be expanded, got strides \(0, 1\)"),
        (torch.zeros(4, 6, device="meta"), "out must be on cpu like the input, got meta"),
        (torch.zeros(4, 6).requires_grad_(), "a call with out has no derivative"),
        (np.zeros((4, 6)), "out must be a tensor, got a NumPy array"),
    ],
)
def test_a_wrong_out_is_refused_and_left_alone(f, out, message):
    with pytest.raises(RuntimeError, match=message):
        f(*arguments(f), out=out)
    assert getattr(out, "is_meta", False) or not out.any()


def test_autograd_notices_that_out_was_changed(f):
    out, weight = torch.ones(4, 6), torch.ones(4, 6, requires_grad=True)
    loss = (out * weight).sum()
    f(*arguments(f), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
@pytest.mark.parametrize("kind", [float, np.float32])
def test_a_number_may_stand_beside_a_tensor(f, dtype, kind):
    given, places = arguments(f, dtype=dtype), places_of_inputs(f)
    for place in places:
        number = kind(given[place][0, 0].item())
        before, after = given[:place], given[place + 1 :]
        if len(places) == 1:
            with pytest.raises(TypeError, match=r"must be a tensor.*write torch.tensor\("):
                f(*before, number, *after)
        else:
            full = torch.full((4, 6), float(number), dtype=dtype)
            assert_same(f(*before, number, *after), f(*before, full, *after))


@pytest.mark.parametrize(
    ("odd", "advice"),
    [
        (None, r"got None; write \w+=torch.tensor"),
        (np.ones((4, 6)), r"got a NumPy array; write torch.from_numpy\(\w+\)"),
        ([0.5], r"got a list; write torch.tensor\(\w+\)"),
    ],
)
def test_other_kinds_of_input_are_told_what_to_write(f, odd, advice):
    for place in places_of_inputs(f):
        given = arguments(f)
        given[place] = odd
        with pytest.raises(
            TypeError, match=f"{required(f)[place].name} must be a tensor, {advice}"
        ):
            f(*given)


def test_jagged_tensors_and_their_gradients(f):
    offsets = torch.tensor([0, 1, 1, 4])
    given = arguments(f, torch.Tensor.requires_grad_)
    leaves = [given[place] for place in places_of_inputs(f)]
    jagged = [
        torch.nested.nested_tensor_from_jagged(x, offsets) if torch.is_tensor(x) else x
        for x in given
    ]
    got, expected = f(*jagged), f(*given)
    assert got.shape == jagged[0].shape
    assert_same(got.values().detach(), expected.detach())
    gradients = (torch.autograd.grad(y.sum(), leaves) for y in (got.values(), expected))
    for found, wanted in zip(*gradients, strict=True):
        assert_same(found, wanted)


def caller_of(f):
    """Source that TorchScript can compile, with the function inside a larger expression."""
    inputs = [required(f)[place].name for place in places_of_inputs(f)]
    call = ", ".join(p.name if p.name in inputs else "2" for p in required(f))
    return (
        "import torch\nimport ops_multimodal_fusion as omf\n\n"
        f"def caller({', '.join(inputs)}):\n"
        f"    into = torch.empty_like({inputs[0]})\n"
        f"    omf.{f.__name__}({call}, out=into)\n"
        f"    return omf.{f.__name__}({call}) * 2 + into\n"
    )


@pytest.mark.parametrize("tracer", [torch.jit.script, torch.fx.symbolic_trace])
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_scripting_and_tracing(f, tracer, tmp_path):
    (path := tmp_path / "caller.py").write_text(caller_of(f))
    namespace = {"__name__": f"caller_of_{f.__name__}"}
    exec(compile(path.read_text(), path, "exec"), namespace)
    given = arguments(f)
    got = tracer(namespace["caller"])(*filter(torch.is_tensor, given))
    assert_same(got, f(*given) * 2 + f(*given))


def seen_by_a_function_mode(call):
    class Record(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **kwargs or {})

    seen = []
    with Record():
        call()
    return seen


def seen_by_the_profiler(call):
    with torch.autograd.profiler.profile() as profile:
        call()
    return [event.name for event in profile.function_events]


def seen_by_make_fx(call):
    return [str(node.target) for node in make_fx(lambda: call())().graph.nodes]


@pytest.mark.parametrize("seen", [seen_by_a_function_mode, seen_by_the_profiler, seen_by_make_fx])
def test_whatever_watches_sees_the_public_operator_even_on_plain_tensors(f, seen):
    given = arguments(f)
    assert any(name.startswith("ops_multimodal_fusion") for name in seen(lambda: f(*given)))


def test_a_lazily_negated_input_is_read_with_its_sign(f):
    given = arguments(f)
    lazy = [torch._neg_view(-x) if isinstance(x, torch.Tensor) else x for x in given]
    assert_same(f(*lazy), f(*given))
