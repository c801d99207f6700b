"""Every `out=` and in-place form, given awkward outputs, against torch without `override()`."""

import warnings
from functools import partial

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion._override import out_forms
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.routes import routed

ROUTES = {r.aten: r for entry in registry.loaded.values() for r in entry.plugin.routes}
SHAPE, ROOM = (2, 3, 3), 128
OTHER_TYPES = [torch.float64, torch.float16, torch.int64, torch.bool, torch.complex64]
# torch's kernels give wrong numbers for these if an output lies on an input.
READ_WHAT_THEY_WROTE = {"mm", "bmm", "lu_unpack"}
NOT_UNIQUE = {
    "_linalg_svd",
    "_linalg_eigh",
    "_standard_gamma",
    "_sample_dirichlet",
    "poisson",
    "binomial",
}


def arguments_of(aten):
    """Positive definite matrices, whose entries also suit every elementwise function."""
    a = 0.1 + 0.6 * torch.eye(3) + torch.linspace(0, 0.1, 2).view(2, 1, 1)
    if aten == "linalg_lu_solve":
        return [*torch.linalg.lu_factor(a), a + 0.05]
    if aten == "lu_unpack":
        return [*torch.linalg.lu_factor(a)]
    if aten == "mm":
        return [*a]
    kinds = [str(x.type) for x in getattr(torch.ops.aten, aten).default._schema.arguments]
    tensors = [a + 0.1 * i for i in range(kinds.count("Tensor"))]
    return [2, *tensors] if kinds[0] == "int" else tensors


class Memory:
    """Gives tensors from the middle of buffers, in which a stray write then shows."""

    def __init__(self, device):
        self.device, self.buffers = device, []

    def new(self, shape, dtype=torch.float32, strides=None, device=None):
        self.buffers.append(torch.full((ROOM,), 7).to(dtype).to(device or self.device))
        strides = strides or torch.empty(shape).stride()
        return self.buffers[-1].as_strided(shape, strides, 8)

    def like(self, x):
        return self.new(x.shape, x.dtype, x.stride())

    def holding(self, x):
        if not torch.is_tensor(x):
            return x
        x = x.contiguous()
        view = self.like(x)
        self.buffers[-1][8 : 8 + x.numel()] = x.flatten().to(self.device)
        return view


def over(x, like, shift=0):
    return x.as_strided(like.shape, torch.empty(like.shape).stride(), x.storage_offset() + shift)


def for_inference(memory, y):
    with torch.inference_mode():
        return memory.like(y)


# Each makes one output, from the memory, the result that belongs there, and a tensor in the call.
OUTPUTS = {
    "fitting": lambda m, y, _: m.like(y),
    "row-major": lambda m, y, _: m.new(y.shape, y.dtype),
    "with gaps": lambda m, y, _: m.new((*y.shape, 2), y.dtype)[..., 0],
    "empty": lambda m, y, _: m.new((0,), y.dtype),
    "too small": lambda m, y, _: m.new((1,), y.dtype),
    "flat": lambda m, y, _: m.new((y.numel(),), y.dtype),
    "too large": lambda m, y, _: m.new((2, *y.shape), y.dtype),
    "expanded": lambda m, y, _: m.new((), y.dtype).expand(y.shape),
    "expanded and too large": lambda m, y, _: m.new((), y.dtype).expand(2, *y.shape),
    "lazily negated": lambda m, y, _: torch._neg_view(m.like(y)),
    "on the host": lambda m, y, _: m.new(y.shape, y.dtype, device="cpu"),
    "for inference": lambda m, y, _: for_inference(m, y),
    **{str(t): lambda m, y, _, t=t: m.new(y.shape, t) for t in OTHER_TYPES},
    **{f"empty {t}": lambda m, y, _, t=t: m.new((0,), t) for t in OTHER_TYPES[::2]},
}
ALIASES = {
    "the same": lambda m, y, x: x,
    "a view": lambda m, y, x: over(x, y),
    "shifted": lambda m, y, x: over(x, y, 1),
    "transposed": lambda m, y, x: x.transpose(0, -1) if x.dim() < 3 else x.mT,
    "a part": lambda m, y, x: x[0],
    "an empty part": lambda m, y, x: x[:0],
}
# Each changes the first tensor of an elementwise call, or the last.
OPERANDS = {
    "whole": lambda x, other: x,
    "a row": lambda x, other: x[0, 0],
    "one batch": lambda x, other: x[:1],
    "0-d": lambda x, other: x[0, 0, 0],
    "empty": lambda x, other: x[:0, :1],
    "one more dimension": lambda x, other: x[None],
    "with gaps": lambda x, other: x[..., ::2],
    "transposed": lambda x, other: x.mT,
    "expanded": lambda x, other: x[:1].expand(SHAPE),
    "the other": lambda x, other: other,
    "the other, shifted": lambda x, other: other.as_strided(SHAPE, other.stride(), 7),
    "the other, transposed": lambda x, other: other.mT,
    "a row of the other": lambda x, other: other[0, 0],
    "an element of the other": lambda x, other: other[0, 0, 0],
    "a number on the host": lambda x, other: torch.tensor(0.5),
    "float64": lambda x, other: x.cpu().double().to(x.device),
    "int64": lambda x, other: x.long() + 1,
}


def observe(case, device, capfd):
    """What a caller can see: an error, or else the warning and the layouts; and all the memory."""
    memory = Memory(device)
    capfd.readouterr()
    call, outs = case(memory)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = call()
        except (RuntimeError, IndexError):
            return "raises", [x.cpu() for x in memory.buffers]
    results = results if isinstance(results, tuple) else [results]
    assert all(result is out for result, out in zip(results, outs, strict=True))
    # torch.ops leaves the warnings of C++ on stderr.
    resizes = "was resized" in str([w.message for w in caught]) + capfd.readouterr().err
    layouts = [(out.shape, out.stride(), out.dtype, out.device.type == device) for out in outs]
    return (resizes, layouts), [x.detach().cpu() for x in (*memory.buffers, *outs)]


def agree(ours, theirs, values):
    if ours[0] != theirs[0]:
        return False
    pairs = zip(ours[1], theirs[1], strict=True)
    if not values:
        return all(torch.equal(x == 7, y == 7) for x, y in pairs)
    # torch's gradients of samples are approximations.
    return all(torch.allclose(x, y, rtol=2e-2, atol=1e-5, equal_nan=True) for x, y in pairs)


def differences(aten, cases, device, capfd):
    """On the NPU, torch_npu's own answer will do too."""
    with omf.override():
        found = {name: observe(case, device, capfd) for name, case in cases.items()}
    wrong = {}
    for name, case in cases.items():
        is_spoilt = "output" in name or ("input" in name and aten in READ_WHAT_THEY_WROTE)
        same = partial(agree, found[name], values=aten not in NOT_UNIQUE and not is_spoilt)
        if not any(
            same(theirs := observe(case, where, capfd)) for where in sorted({"cpu", device})
        ):
            wrong[name] = found[name][0], theirs[0]
    return wrong


def out_cases(aten):
    packet, given = getattr(torch.ops.aten, aten), arguments_of(aten)
    overload = next(form for form in out_forms.attempts(ROUTES[aten]) if form is not packet.default)
    names = [x.name for x in overload._schema.arguments if x.is_out]
    required = (x for x in packet.default._schema.arguments if not x.has_default_value())
    flags = {x.name: True for x in required if x.kwarg_only}
    results = packet.default(*given, **flags)
    results = results if isinstance(results, tuple) else [results]

    def case(make, place, target, memory):
        arguments = list(map(memory.holding, given))
        outs = list(map(memory.like, results))
        outs[place] = make(memory, results[place], [*arguments, *outs][target])
        return partial(overload, *arguments, **flags, **dict(zip(names, outs, strict=True))), outs

    cases = {}
    for place, y in enumerate(results):
        cases |= {(place, name): partial(case, make, place, 0) for name, make in OUTPUTS.items()}
        for target, x in enumerate([*given, *results]):
            if torch.is_tensor(x) and x.dtype is y.dtype and x.numel() and x is not y:
                kind = "input" if target < len(given) else "output"
                for name, make in ALIASES.items():
                    cases[place, name, kind, target] = partial(case, make, place, target)
    if aten == "linalg_solve_triangular":  # torch overwrites A before it reads it, and drops a sign
        wrong = [(0, "lazily negated"), *((0, name, "input", 0) for name in ALIASES)]
        return {name: case for name, case in cases.items() if name not in wrong}
    return cases


def operand_cases(aten, call, needs_gradient=False):
    """`call(*arguments)` writes the first tensor."""

    def case(change, place, memory):
        arguments = list(map(memory.holding, arguments_of(aten)))
        places = [i for i, x in enumerate(arguments) if torch.is_tensor(x)]
        i, other = places[place], places[-1 - place]
        arguments[i] = change(arguments[i], arguments[other])
        if needs_gradient and arguments[places[-1]].is_floating_point():
            arguments[places[-1]] = arguments[places[-1]].detach().requires_grad_()
        return partial(call, *arguments), [arguments[places[0]]]

    return {
        (name, place): partial(case, change, place)
        for name, change in OPERANDS.items()
        for place in (0, -1)
    }


@pytest.mark.parametrize("aten", ROUTES)
def test_out(aten, device, capfd):
    assert differences(aten, out_cases(aten), device, capfd) == {}


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize(
    "aten", [name for name, r in ROUTES.items() if out_forms.in_place_overload(r)]
)
def test_in_place(aten, needs_gradient, device, capfd):
    def call(*arguments):
        return out_forms.in_place_overload(ROUTES[aten])(
            *sorted(arguments, key=lambda x: not torch.is_tensor(x))
        )

    assert differences(aten, operand_cases(aten, call, needs_gradient), device, capfd) == {}


@pytest.mark.parametrize("aten", [name for name in ROUTES if name.startswith("igamma")])
def test_out_that_is_an_operand(aten, device, capfd):
    cases = operand_cases(aten, lambda a, x: getattr(torch, aten)(a, x, out=a))
    assert differences(aten, cases, device, capfd) == {}


@pytest.mark.skipif("igamma" not in ROUTES, reason="needs gammainc")
def test_an_in_place_form_does_not_grow_over_the_next_row(device):
    t = torch.full((3, 3), 2.0).to(device)
    with omf.override(), pytest.raises(RuntimeError, match="doesn't match the broadcast shape"):
        t[0].igamma_(torch.ones(2, 3).to(device))
    assert t.cpu().eq(2).all()


@pytest.mark.parametrize("aten", sorted({"_standard_gamma_grad", "_dirichlet_grad"} & {*ROUTES}))
def test_the_gradients_of_samples_have_torchs_strides(aten, device):
    function, given = getattr(torch, aten), [x.mT for x in arguments_of(aten)]
    assert (
        routed(lambda: function(*(x.to(device).mT.contiguous().mT for x in given))).stride()
        == function(*given).stride()
    )


def own_cases():
    """Each gives the operands and the output."""

    def case(make, memory):
        a, x = map(memory.holding, arguments_of("igamma"))
        return a, x, make(memory, torch.empty(SHAPE), a)

    def in_place(change, memory):
        a, x = map(memory.holding, arguments_of("igamma"))
        return (a := change(a, x)), x, a

    cases = {name: partial(case, make) for name, make in (OUTPUTS | ALIASES).items()}
    return cases | {f"into {name}": partial(in_place, change) for name, change in OPERANDS.items()}


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("name", sorted({"gammainc", "lgamma"} & {*registry.loaded}))
def test_our_own_out(name, device):
    """It refuses what torch does, and resizes only an empty one. Overlap gives the right values."""
    ours, theirs = getattr(omf, name), torch.atan2
    if name == "lgamma":
        ours, theirs = (lambda a, _, f=f, **out: f(a, **out) for f in (omf.lgamma, torch.sin))

    for title, case in own_cases().items():
        if (title, device) == ("lazily negated", "npu"):
            continue  # the simulator cannot copy into one
        (*operands, out), refuses = case(Memory("cpu")), False
        try:
            refuses = out.numel() > 0 and out.shape != theirs(*operands).shape
            theirs(*operands, out=out)
        except RuntimeError as error:
            refuses |= "some elements of the input tensor and" not in str(error)

        *operands, out = case(memory := Memory(device))
        before = [x.cpu().clone() for x in memory.buffers]
        is_all_on_the_host = name == "lgamma" and operands[0].is_cpu
        if refuses := refuses or (out.device.type != device and not is_all_on_the_host):
            with pytest.raises(RuntimeError, match=name):
                ours(*operands, out=out)
        else:
            expected = ours(*operands).cpu()
            assert ours(*operands, out=out) is out, title
            assert_same(out, expected.to(out.dtype))
        for buffer, old in zip(memory.buffers, before, strict=True):
            changed = buffer.cpu() != old
            if not refuses and buffer.untyped_storage() is out.untyped_storage():
                changed.as_strided(out.shape, out.stride(), out.storage_offset()).fill_(False)
            assert not changed.any(), title
