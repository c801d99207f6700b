"""The mechanism, with a route whose answer cannot be taken for torch's: sinc(x) becomes x + 100."""

import gc
import math
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_map_only

from ops_multimodal_fusion import override
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.plugin import Route

X = torch.zeros(3)
FORMS = ("aten::sinc", "aten::sinc.out", "aten::sinc_")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def marked(x):
    return None if x.is_complex() else x + 100.0


def install_routes(monkeypatch, *routes, npu_build=True):
    native = Mock(spec=[], _npu_build=npu_build)
    entry = SimpleNamespace(version="1", plugin=SimpleNamespace(routes=routes, native=native))
    monkeypatch.setattr(registry, "loaded", {"toy": entry})


@pytest.fixture
def toy(monkeypatch):
    install_routes(monkeypatch, Route(aten="sinc", compute=marked, own_derivative=True))
    before = [torch._C._dispatch_dump(name) for name in FORMS]
    yield
    assert [torch._C._dispatch_dump(name) for name in FORMS] == before


def is_on():
    answers = [torch.sinc(X), torch.sinc(X, out=torch.empty(3)), X.clone().sinc_()]
    (value,) = set(torch.cat(answers).tolist())
    return {1: False, 100: True}[value]


def test_blocks_nest_and_end_on_an_error(toy):
    assert not is_on()
    with override():
        with pytest.raises(KeyError), override("cpu"):
            raise KeyError
        assert is_on()
    assert not is_on()


def test_handles_are_undone_in_any_order_and_only_once(toy):
    first, second = override(), override([torch.device("cpu"), "cpu"])
    first.undo()
    first.undo()
    assert is_on()
    second.undo()
    assert not is_on()
    with pytest.raises(RuntimeError, match="has been undone"), first:
        pass


@pytest.mark.slow
def test_a_plain_call_stays_on_quietly_and_spares_add(python):
    script = """
import gc, sys, torch, ops_multimodal_fusion as omf
from ops_multimodal_fusion._host.registry import loaded
routes = [route for entry in loaded.values() for route in entry.plugin.routes]
names = [f"aten::{route.aten}" for route in routes if "cpu" in route.devices]
watched = [*(f"aten::{route.aten}" for route in routes), "aten::add.Tensor"]
before = {name: torch._C._dispatch_dump(name) for name in watched}
omf.override()
gc.collect()
assert [name for name in before if torch._C._dispatch_dump(name) != before[name]] == names
assert "torch._dynamo" not in sys.modules
"""
    assert python("-c", script).stderr == ""


@pytest.mark.parametrize("devices", ["cuda", "npu:0", "", [], ["cpu", "gpu"], 0])
def test_a_bad_device(toy, devices):
    with pytest.raises(ValueError, match="override: devices must be") as caught:
        override(devices)
    assert f"got {devices!r}" in str(caught.value)


def test_an_absent_device(toy, monkeypatch):
    monkeypatch.setattr(torch, "npu", SimpleNamespace(is_available=lambda: False), raising=False)
    with pytest.raises(RuntimeError, match="torch_npu finds no NPU"):
        override(["cpu", "npu"])
    monkeypatch.setattr(torch, "npu", None)
    with pytest.raises(RuntimeError, match="has not loaded torch_npu"):
        override("npu")


def test_the_npu_with_wheels_built_for_the_cpu(toy, monkeypatch):
    install_routes(monkeypatch, Route(aten="sinc", compute=marked), npu_build=None)
    monkeypatch.setattr(torch, "npu", SimpleNamespace(is_available=lambda: True), raising=False)
    with pytest.raises(RuntimeError, match="built without CANN"):
        override("npu")


def test_a_broken_route_leaves_nothing_on(toy, monkeypatch):
    install_routes(monkeypatch, *(Route(aten=name, compute=marked) for name in ("sinc", "absent")))
    with pytest.raises(AttributeError, match="absent"):
        override()
    assert not is_on()


@pytest.mark.npu
@pytest.mark.parametrize(
    ("devices", "expected"), [(None, ["cpu", "npu"]), ("cpu", ["cpu", "cpu"]), ("npu", ["npu"])]
)
def test_it_can_be_limited_to_one_device(monkeypatch, devices, expected):
    """torch_npu has no entr, so an NPU call that is not routed comes back as a CPU call."""
    seen = []
    route = Route(aten="special_entr", compute=lambda x: seen.append(x.device.type))
    install_routes(monkeypatch, route)
    with override(devices):
        for device in ("cpu", "npu"):
            torch.special.entr(X.to(device))
    assert seen == expected


def test_threads_share_it_and_may_switch_it_during_calls(toy):
    done = threading.Event()

    def call():
        seen = set()
        while not done.is_set():
            seen.update(torch.sinc(X).tolist())
        return seen

    def switch():
        for _ in range(30):
            with override("cpu"):
                assert is_on()

    with ThreadPoolExecutor(4) as pool:
        with override():
            assert pool.submit(is_on).result()
        callers = [pool.submit(call) for _ in range(2)]
        try:
            for switcher in [pool.submit(switch) for _ in range(2)]:
                switcher.result()
        finally:
            done.set()
        assert callers[0].result() | callers[1].result() <= {1, 100}
    assert not is_on()


def test_a_removed_kernel_is_not_freed_under_a_thread_that_has_picked_it(monkeypatch):
    def compute(x):
        return x

    alive = weakref.ref(compute)
    install_routes(monkeypatch, Route(aten="sinc", compute=compute))
    override("cpu").undo()
    monkeypatch.undo()
    # torch itself holds on to the latest Python kernel of each operator.
    install_routes(monkeypatch, Route(aten="sinc", compute=marked))
    override("cpu").undo()
    del compute
    gc.collect()
    assert alive()


def observe(make):
    """All that a caller can see of sinc(x, out=out) but the values."""
    x, out = make(torch.zeros(12))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            assert torch.sinc(x, out=out) is out
        except RuntimeError as error:
            return str(error), None
    warned = [(w.category, "was resized since it had shape" in str(w.message)) for w in caught]
    return (out.shape, out.stride(), out.dtype, out._version, warned), out


OUTS = {
    "strided": lambda t: (t[:3], torch.empty(6)[::2]),
    "empty": lambda t: (t.view(3, 4).T, torch.empty(0)),
    "another shape": lambda t: (t.view(3, 4).T, torch.empty(2)),
    "a shape that broadcasts": lambda t: (t[:3], torch.empty(2, 3)),
    "wider": lambda t: (t, t.double()),
    "narrower": lambda t: (t, t.half()),
    "integer": lambda t: (t, t.int()),
    "another device": lambda t: (t.to("meta"), t),
    "expanded": lambda t: (t, torch.empty(1).expand(12)),
    "the input": lambda t: (t, t),
    "a view of the input": lambda t: (t, t.view(12)),
    "beside the input": lambda t: (t[:6], t[6:]),
    "interleaved with the input": lambda t: (t[::2], t[1::2]),
    "shifted": lambda t: (t[:6], t[5:11]),
    "transposed": lambda t: (t[:9].view(3, 3), t[:9].view(3, 3).T),
    "needs a gradient": lambda t: (t.requires_grad_(), torch.empty(12)),
}


@pytest.mark.parametrize("name", OUTS)
def test_out_follows_torchs_rules(toy, name):
    expected, _ = observe(OUTS[name])
    with override():
        actual, out = observe(OUTS[name])
    assert actual == expected
    assert out is None or out.eq(100).all()


def test_uncovered_input_reaches_the_original(toy):
    z = torch.zeros(3, dtype=torch.complex64)
    with override():
        answers = [torch.sinc(z), torch.sinc(z, out=z.clone()), z.clone().sinc_()]
    assert torch.cat(answers).eq(1).all()


def slope(function, x=X):
    """The route's slope at 0 is 1, and that of sinc is 0."""
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x).real.sum(), x)[0].tolist()


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("function", [torch.sinc, lambda x: x.clone().sinc_()])
def test_a_route_chooses_whose_derivative_is_used(monkeypatch, function, own):
    install_routes(monkeypatch, Route(aten="sinc", compute=marked, own_derivative=own))
    with override():
        assert function(X.clone().requires_grad_()).tolist() == [100] * 3
        assert slope(function) == [own] * 3
        assert slope(function, X.cfloat()) == [0] * 3
    assert slope(function) == [0] * 3


def overwritten_before_backward(x):
    y = x.clone()
    square = y * y
    y.sinc_()
    square.sum().backward()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: x.sinc_(), "a leaf Variable that requires grad"),
        (lambda x: x[1:].sinc_(), "a view of a leaf Variable"),
        (lambda x: x.clone().expand(2, 3).sinc_(), "more than one element"),
        (lambda x: x.clone().unbind()[0].sinc_(), "returns multiple views"),
        (lambda x: torch.func.jvp(lambda _: x.long().sinc_(), (X,), (X,)), "can't be cast"),
        (overwritten_before_backward, "modified by an inplace operation"),
    ],
)
def test_autograd_raises_torchs_errors(toy, misuse, message):
    for context in (nullcontext, override):
        with context(), pytest.raises(RuntimeError, match=message):
            misuse(X.clone().requires_grad_())


def test_a_tensor_subclass_is_given_torchs_operator(toy):
    seen = []

    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, function, types, arguments, keywords=None):
            seen.append(function)
            return function(*tree_map_only(cls, lambda _: X, arguments))

    with override():
        torch.sinc(torch.Tensor._make_wrapper_subclass(Wrapper, (3,), requires_grad=True))
    assert seen[0] is torch.ops.aten.sinc.default


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
def test_graphs_do_not_hold_its_derivative(toy):
    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.sinc(x) + x.clone().sinc_()

    model, leaf = Model(), X.clone().requires_grad_()
    gradient = torch.func.grad(lambda x: model(x).sum())
    with override():
        assert slope(model) == [2] * 3
        graphs = [
            torch.export.export(model, (leaf,)).run_decompositions({}).module(),
            make_fx(model)(leaf),
            make_fx(model, pre_dispatch=True)(leaf),
            torch.compile(model, backend="eager", fullgraph=True),
            torch.compile(model, backend="aot_eager", fullgraph=True),
        ]
        assert slope(graphs[-1]) == [0] * 3  # which has traced its backward
        graphs.append(torch.jit.trace(model, leaf, check_trace=False))
        traced_gradient = make_fx(gradient)(X)
    assert [slope(graph) for graph in graphs] == [[0] * 3] * 6
    assert traced_gradient(X).tolist() == [0] * 3


def test_graphs_hold_torchs_operators_and_so_follow_the_override(toy):
    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.sinc(x)

    with override():
        graphs = [
            torch.export.export(Model(), (X,)).module(),
            make_fx(Model(), tracing_mode="fake")(X),
            make_fx(Model())(X),
            torch.compile(Model(), backend="eager", fullgraph=True),
            torch.compile(Model(), backend="aot_eager", fullgraph=True),
        ]
        assert [graph(X).tolist() for graph in graphs] == [[100] * 3] * 5
    assert [graph(X).tolist() for graph in graphs] == [[1] * 3] * 5


def test_the_compiler_does_not_trace_it_from_code_that_it_skips(toy):
    graphs = []

    @torch.compiler.disable(recursive=False)
    def skipped(x):
        return torch.sinc(x)

    def backend(graph, inputs):
        graphs.append(graph.code)
        return graph

    with override():
        assert torch.compile(lambda x: skipped(2 * x), backend=backend)(X).tolist() == [100] * 3
    assert len(graphs) == 1


@pytest.mark.slow
def test_compiled_code_follows_a_route_in_python(monkeypatch, tmp_path):
    # Inductor calls torch's kernel for airy_ai, so there is no C++ to compile.
    install_routes(monkeypatch, Route(aten="special_airy_ai", compute=marked))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    compiled = torch.compile(lambda x: torch.special.airy_ai(x), options={"cpp.vec_isa_ok": False})
    with override():
        assert compiled(X).tolist() == [100] * 3
    assert compiled(X).tolist() == pytest.approx([3 ** (-2 / 3) / math.gamma(2 / 3)] * 3)


def test_a_route_can_take_several_tensors(monkeypatch):
    install_routes(monkeypatch, Route(aten="igamma", compute=lambda a, x: a + 100 * x))
    a, x = torch.ones(2, 1), torch.arange(3.0)
    with override():
        answers = [a.igamma(x), torch.igamma(a, x, out=torch.empty(0)), a.repeat(1, 3).igamma_(x)]
    assert [answer.tolist() for answer in answers] == [[[1, 101, 201]] * 2] * 3


@pytest.mark.parametrize("devices", ["cpu", "npu"])
def test_a_route_can_be_for_one_device(monkeypatch, device, devices):
    seen = []
    route = Route(
        aten="special_entr", compute=lambda x: seen.append(x.device.type), devices=devices
    )
    install_routes(monkeypatch, route)
    with override():
        torch.special.entr(X.to(device))
    assert set(seen) <= {devices}
    assert seen or device != devices


def test_a_route_for_an_unknown_device():
    with pytest.raises(ValueError, match=r"sinc: a route is for 'cpu', 'npu' or both, got.*cuda"):
        Route(aten="sinc", compute=marked, devices=["cuda"])
