"""Every matrix function can be scripted and traced, and keeps its accuracy under autocast."""

import inspect
from functools import partial

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing._engine import matrix_functions, required_flags

pytestmark = pytest.mark.parametrize("f", matrix_functions(), ids=lambda f: f.__name__)


def parameters(f):
    return inspect.signature(f).parameters.values()


def inputs(f):
    """Positive definite, with distinct eigenvalues, and unlike in its two triangles."""
    a = torch.rand(2, 3, 3) + torch.tensor([3.0, 6.0, 9.0]).diag()
    return [a for p in parameters(f) if p.annotation is torch.Tensor]


def other_choices(f):
    """For each option, the value that is not its default. TorchScript has no slices."""
    options = [p for p in parameters(f) if p.default not in (p.empty, None)]
    texts = {"L": "U", "reduced": "r"}
    return [f"{p.name}={texts.get(p.default, not p.default)!r}" for p in options]


@pytest.mark.parametrize("tracer", [torch.jit.script, torch.fx.symbolic_trace])
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_scripting_and_tracing(f, tracer, tmp_path):
    given = inputs(f)
    names = list("ab"[: len(given)])
    fields = getattr(f(*given, **required_flags(f)), "__match_args__", ())
    first = names + [f"{name}={value}" for name, value in required_flags(f).items()]
    calls = [f"omf.{f.__name__}({', '.join(first + more)})" for more in ([], other_choices(f))]
    results = [*calls, *(f"{calls[0]}.{field}" for field in fields)]
    source = f"def caller({', '.join(names)}):\n    return {', '.join(results)}\n"
    (path := tmp_path / "caller.py").write_text(source)
    namespace = {"__name__": f"caller_of_{f.__name__}", "omf": omf}
    exec(compile(source, path, "exec"), namespace)
    caller = namespace["caller"]
    torch.testing.assert_close(tracer(caller)(*given), caller(*given), rtol=0, atol=0)


def test_autocast_changes_no_tangent(f, device):
    given = tuple(x.to(device) for x in inputs(f))
    directions = tuple(torch.randn(x.shape).to(device) for x in given)

    def tangent(*x):
        return torch.func.jvp(partial(f, **required_flags(f)), x, directions)[1]

    expected = torch.func.jvp(tangent, given, directions)
    with torch.autocast(device, dtype=torch.bfloat16):
        found = torch.func.jvp(tangent, given, directions)
        assert torch.get_autocast_dtype(device) is torch.bfloat16
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
