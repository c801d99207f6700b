"""Under `override()`, these of torch's distributions stay on the NPU, forward and backward."""

import importlib
from pathlib import Path

import pytest
import torch
from torch.distributions import Beta, Dirichlet, Gamma, MultivariateNormal, kl_divergence

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry

OPERATORS = {path.parent.name for path in Path(__file__).parents[1].glob("ops/*/pyproject.toml")}
pytestmark = [
    pytest.mark.npu,
    pytest.mark.simulator,
    pytest.mark.skipif(not set(registry.loaded) >= OPERATORS, reason="needs every operator"),
]

FAMILIES = {
    "Gamma": lambda a, b: Gamma(a, b, validate_args=False),
    "Beta": lambda a, b: Beta(a, b, validate_args=False),
    "Dirichlet": lambda a, b: Dirichlet(a + b, validate_args=False),
}
METHODS = {
    "log_prob": lambda make, a, b, x: make(a, b).log_prob(x),
    "entropy": lambda make, a, b, x: make(a, b).entropy(),
    "kl_divergence": lambda make, a, b, x: kl_divergence(make(a, b), make(b + 1, a)),
    "cdf": lambda make, a, b, x: make(a, b).cdf(x),
}


@pytest.fixture(autouse=True)
def _no_validation(monkeypatch):
    """Beta builds a Dirichlet of its own, and a check reads its result on the host."""
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", False)


def without_the_host(job, *inputs):
    """The job's result and its gradients in the first two inputs."""
    host_waits = importlib.import_module("omf_sim").host_waits
    a, b, *rest = (x.float().npu() for x in inputs)
    leaves = a.requires_grad_(), b.requires_grad_()
    with omf.override("npu"):
        before = host_waits()
        y = job(a, b, *rest)
        gradients = torch.autograd.grad(y.sum(), leaves)
        assert host_waits() == before
    return [x.detach().cpu().double() for x in (y, *gradients)]


@pytest.mark.parametrize(
    ("family", "method"), [(f, m) for f in FAMILIES for m in METHODS if m != "cdf" or f == "Gamma"]
)
def test_values_and_gradients_are_torchs_in_float64(family, method):
    a, b = torch.rand(2, 50, 4).double() * 5 + 0.2
    x = torch.rand(50, 4).softmax(-1).double()

    def job(a, b, x):
        return METHODS[method](FAMILIES[family], a, b, x)

    def slope(along_a, along_b, step=1e-6):
        """By differences, since torch has no gradient in a gamma CDF's shape."""
        ahead, behind = (job(a + s * along_a, b + s * along_b, x) for s in (step, -step))
        return (ahead - behind).reshape(50, -1).sum(-1) / (2 * step)

    y, by_a, by_b = without_the_host(job, a, b, x)
    direction = torch.rand(4).double()
    close = {"rtol": 1e-4, "atol": 1e-4}
    torch.testing.assert_close(y, job(a, b, x), **close)
    torch.testing.assert_close(by_a @ direction, slope(direction, 0), **close)
    torch.testing.assert_close(by_b @ direction, slope(0, direction), **close)


@pytest.mark.parametrize("family", FAMILIES)
def test_reparameterised_samples_have_the_mean_and_its_gradient(family):
    a, b = torch.tensor([[0.4, 2, 9], [1.5, 0.7, 4]], dtype=torch.float64)
    weights = torch.tensor([1.0, 2, 4])
    on_device = weights.npu()

    def job(a, b):
        return FAMILIES[family](a, b).rsample([20_000]).mean(0) * on_device

    measured = without_the_host(job, a, b)
    mean = FAMILIES[family](a.requires_grad_(), b.requires_grad_()).mean * weights
    exact = [mean.detach(), *torch.autograd.grad(mean.sum(), (a, b))]
    for ours, expected in zip(measured, exact, strict=True):
        torch.testing.assert_close(ours, expected, rtol=0.04, atol=1e-3)


@pytest.mark.parametrize("given", ["scale_tril", "covariance_matrix", "precision_matrix"])
def test_the_multivariate_normal(given):
    mean, x = torch.randn(5, 6).double(), torch.randn(300, 5, 6).double()
    root = (torch.randn(5, 6, 6).tril(-1) / 4 + torch.eye(6)).double()

    def make(mean, root):
        matrix = root.tril() if given == "scale_tril" else root @ root.mT
        return MultivariateNormal(mean, **{given: matrix})

    def job(mean, root, x):
        p, q = make(mean, root), make(mean.flip(0), root.flip(0))
        return p.log_prob(x).mean(0) + kl_divergence(p, q) + p.precision_matrix.sum((-2, -1))

    leaves = mean.clone().requires_grad_(), root.clone().requires_grad_()
    exact = job(*leaves, x)
    exact = [exact.detach(), *torch.autograd.grad(exact.sum(), leaves)]
    torch.testing.assert_close(without_the_host(job, mean, root, x), exact, rtol=1e-4, atol=1e-3)
    _, of_mean, _ = without_the_host(lambda *p: make(*p).rsample((7,)), mean, root)
    assert (of_mean == 7).all()
