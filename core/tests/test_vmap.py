"""Which `vmap` rule an operator gets, and what the rules make of each kind of argument."""

import itertools

import pytest
import torch
from torch.func import grad, jvp, vmap
from torch.testing import assert_close

from ops_multimodal_fusion._host import registration
from ops_multimodal_fusion.plugin import Derivative, Operator

pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop")
_numbers = itertools.count()


def define(signature, function, **fields):
    """An operator that computes `function`, and a list that gains an entry with each call."""
    name, calls = f"_vmap_test_{next(_numbers)}", []

    def compute(*arguments, **keywords):
        calls.append(arguments)
        return function(*arguments, **keywords)

    operator = Operator(schema=name + signature, compute=compute, fake=function, **fields)
    registration.register([operator])
    return getattr(torch.ops.ops_multimodal_fusion, name), calls


def _softmax(saved):
    return saved[0].softmax(saved[1])


LOGSUMEXP = "(Tensor x, int dim) -> Tensor", torch.logsumexp
SOFTMAX = Derivative(
    save=lambda arguments, _: arguments,
    backward=lambda saved, gradient: (gradient.unsqueeze(saved[1]) * _softmax(saved),),
    forward=lambda saved, tangent: (tangent * _softmax(saved)).sum(saved[1]),
)


@pytest.mark.parametrize("in_dim", [0, 2])
def test_an_operator_with_a_dim_is_looped_over(in_dim, device):
    logsumexp, _ = define(*LOGSUMEXP, derivative=SOFTMAX)
    x = torch.randn(5, 5, 6)

    def results(f, x):
        mapped = vmap(lambda x: f(x, 0), in_dim)
        gradient = grad(lambda x: mapped(x).square().sum())(x)
        each = vmap(grad(lambda x: f(x, 0).square().sum()), in_dim)(x)
        return mapped(x), gradient, each, jvp(mapped, (x,), (x,))[1], vmap(vmap(f))(x, dim=0)

    found = [y.cpu() for y in results(logsumexp, x.to(device))]
    assert_close(found, list(results(torch.logsumexp, x)))


def test_an_operators_own_rule_makes_one_call(device):
    def rule(info, in_dims, x, dim):
        return logsumexp(x.movedim(in_dims[0], 0), dim + (dim >= 0)), 0

    logsumexp, calls = define(*LOGSUMEXP, vmap_rule=rule)
    x = torch.randn(5, 5, 6)
    assert_close(vmap(logsumexp, (1, None))(x.to(device), 0).cpu(), x.logsumexp(0))
    assert len(calls) == 1


def test_the_loop_serves_several_results_and_lists(device):
    extremes, _ = define("(Tensor x, int dim) -> (Tensor, Tensor)", lambda x, d: tuple(x.max(d)))
    joined, _ = define("(Tensor[] xs) -> Tensor", torch.cat)
    halves, _ = define("(Tensor x) -> Tensor[]", lambda x: [x[:2] + 0, x[2:] + 0], core_dims=None)
    host = torch.randn(5, 5, 6)
    x = host.to(device)
    assert_close([y.cpu() for y in vmap(lambda x: extremes(x, 0))(x)], list(host.max(1)))
    found = vmap(lambda y: joined([y, x[0]]))(x)
    assert_close(found.cpu(), torch.cat([host, host[0].expand(5, 5, 6)], 1))
    assert_close([y.cpu() for y in vmap(halves)(x)], [host[:, :2], host[:, 2:]])
    with pytest.raises(RuntimeError, match="cannot over an empty dimension"):
        vmap(halves)(x[:0])


def test_core_dims_decides_between_one_call_and_a_loop():
    x = torch.randn(5, 6)
    for signature, fields, count in [
        ("(Tensor x) -> Tensor", {}, 1),
        ("(Tensor x, Tensor? y=None) -> Tensor", {}, 1),
        ("(Tensor x, int n=1) -> Tensor", {"core_dims": 0}, 1),
        ("(Tensor x, int n=1) -> Tensor", {}, 5),
        ("(Tensor x, Tensor[]? others=None) -> Tensor", {}, 5),
        ("(Tensor x, *, int n=1) -> Tensor", {}, 5),
        ("(Tensor x) -> Tensor", {"core_dims": None}, 5),
    ]:
        operator, calls = define(signature, torch.sin, **fields)
        assert_close(vmap(operator)(x), x.sin())
        assert len(calls) == count, (signature, fields)


def test_one_call_with_lists_and_keywords():
    def function(xs, powers, bias, *, scale=1.0):
        total = scale * sum(x**n for x, n in zip(xs, powers, strict=True))
        return total if bias is None else total + bias

    signature = "(Tensor[] xs, int[] powers, Tensor? bias, *, float scale=1.) -> Tensor"
    operator, calls = define(signature, function, core_dims=0, autocast_to_float32=True)
    x, y = torch.randn(3, 5), torch.randn(2, 3)
    with torch.autocast("cpu"):
        found = vmap(lambda x: operator([x, y], [2, 3], None, scale=4.0), 1)(x)
    assert_close(found, 4 * (x.T[:, None] ** 2 + y**3))
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("results", "function"),
    [
        ("Tensor", torch.lt),
        ("(Tensor, Tensor)", lambda x, y: (x + y, x * y)),
        ("(Tensor, Tensor)", lambda x, y: (x + y, x == y)),
    ],
    ids=["mask", "two numbers", "number and mask"],
)
def test_0d_operands_promote_as_in_a_loop(results, function):
    operator, _ = define(f"(Tensor x, Tensor y) -> {results}", function)
    x = torch.tensor([0.1, 0.2, 0.3])
    for y in (x, torch.tensor([0.1, 0.25, 0.3], dtype=torch.float64)):
        found = vmap(operator, (None, 0))(x, y)
        for i in range(3):
            sample = tuple(r[i] for r in found) if isinstance(found, tuple) else found[i]
            assert_close(sample, function(x, y[i]), rtol=0, atol=0)


def test_the_mapped_dimension_does_not_turn_a_vector_into_a_matrix():
    product, _ = define("(Tensor a, Tensor b) -> Tensor", torch.matmul, core_dims=2)
    a, b = torch.randn(3, 3), torch.randn(5, 3)
    assert_close(vmap(product, (None, 0))(a, b), b @ a.T)


def test_each_tensor_argument_gives_its_tangent():
    def forward(saved, dx, dy, dbias=None):
        return sum(saved[0] * d for d in (dx, dy, dbias) if d is not None)

    operator, _ = define(
        "(Tensor x, int n, Tensor y, Tensor? bias=None, *, float scale=1.) -> Tensor",
        lambda x, n, y, bias=0, *, scale=1.0: scale * (x + y + bias),
        derivative=Derivative(save=lambda given, _: given[4:], backward=print, forward=forward),
    )
    x = torch.randn(3)
    assert_close(jvp(lambda v: operator(x, 0, v) + v, (x,), (x,))[1], 2 * x)
    assert_close(jvp(lambda v: operator(x, 0, x, v, scale=3.0) + v, (x,), (x,))[1], 4 * x)


def test_a_derivative_through_a_list_raises():
    rules = Derivative(save=lambda *_: (), backward=lambda _, g: (g,), forward=lambda _, dx: dx)
    operator, _ = define(
        "(Tensor x, Tensor[] ys) -> Tensor", lambda x, ys: x + ys[0], derivative=rules
    )
    x = torch.tensor(2.0)
    assert grad(lambda v: operator(v, [x]))(x) == 1
    for derive in (lambda f: grad(f)(x), lambda f: jvp(f, (x,), (x,))):
        with pytest.raises(NotImplementedError, match="no derivative for tensors in a list"):
            derive(lambda v: operator(x, [v]) + v)


def test_a_list_of_results_keeps_its_derivative():
    rules = Derivative(
        save=lambda *_: (),
        backward=lambda _, first, second: (2 * first + 3 * second,),
        forward=lambda _, dx: (2 * dx, 3 * dx),
    )
    operator, _ = define("(Tensor x) -> Tensor[]", lambda x: [2 * x, 3 * x], derivative=rules)
    x = torch.ones(4)
    assert_close(vmap(grad(lambda v: sum(operator(v)) + v))(x), 6 * x)
    assert_close(jvp(lambda v: sum(operator(v)) + v, (x,), (x,))[1], 6 * x)
