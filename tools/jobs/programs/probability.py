"""Variational inference, censored regression and Bayesian optimisation."""

import re
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import (
    Beta,
    Dirichlet,
    Gamma,
    MultivariateNormal,
    Normal,
    constraints,
    kl_divergence,
)

from . import Step, descend


def _shapes(*size: int, device: str) -> Tensor:
    return torch.empty(size).uniform_(0.5, 10).to(device)


def divergences(values: int, device: str) -> Step:
    """The regularisers of a variational posterior."""
    alpha = _shapes(values // 10, 10, device=device)
    a, b, shape, rate = (_shapes(values, device=device) for _ in range(4))
    parameters = [x.requires_grad_() for x in (alpha, a, b, shape, rate)]
    two = torch.tensor(2.0, device=device)

    def step() -> Sequence[Tensor]:
        pairs = [
            (Dirichlet(alpha), Dirichlet(torch.ones(10, device=device))),
            (Beta(a, b), Beta(two, two)),
            (Gamma(shape, rate), Gamma(two, two)),
        ]
        terms = [kl_divergence(q, p) - 0.1 * q.entropy() for q, p in pairs]
        loss = torch.stack([term.sum() for term in terms]).sum()
        return *terms, *torch.autograd.grad(loss, parameters)

    return step


def beta_policy(values: int, device: str) -> Step:
    """The loss of a policy with bounded actions and an entropy bonus."""
    a, b = (_shapes(values, device=device).requires_grad_() for _ in range(2))
    best = torch.rand(values).to(device)

    def step() -> Sequence[Tensor]:
        policy = Beta(a, b)
        action, entropy = policy.rsample(), policy.entropy()
        loss = ((action - best).square() - 0.01 * entropy).mean()
        return action, entropy, *torch.autograd.grad(loss, (a, b))

    return step


def rician(voxels: int, device: str) -> Step:
    """The likelihood of repeated MRI magnitudes, in each voxel's signal and the noise level."""
    truth = torch.empty(voxels, 1).uniform_(0.5, 6)
    measured = torch.hypot(truth + torch.randn(voxels, 32), torch.randn(voxels, 32)).to(device)
    signal = measured.mean(1).requires_grad_()
    log_variance = torch.tensor(0.5, device=device, requires_grad=True)
    power, constant = measured.square().mean(1), measured.log().mean(1)

    def step() -> Sequence[Tensor]:
        precision = torch.exp(-log_variance)
        z = measured * (signal * precision)[:, None]
        log_i0 = torch.special.i0e(z).log() + z
        likelihood = log_i0.mean(1) - (power + signal**2) * precision / 2 - log_variance + constant
        return likelihood, *torch.autograd.grad(-likelihood.sum(), (signal, log_variance))

    return step


def multivariate_normal(count: int, device: str) -> Step:
    """The evidence lower bound of posteriors with full covariances in six dimensions."""
    mean, observed = (torch.randn(count, 6).to(device) for _ in range(2))
    raw = (0.3 * torch.randn(count, 6, 6)).to(device)
    parameters = [mean.requires_grad_(), raw.requires_grad_()]
    spread = 0.3 * torch.randn(2, count, 6, 6)
    covariances = (spread @ spread.mT + torch.eye(6)).to(device)
    prior, noise = (MultivariateNormal(torch.zeros_like(mean), c) for c in covariances)
    floor = 0.1 * torch.eye(6, device=device)

    def step() -> Sequence[Tensor]:
        posterior = MultivariateNormal(mean, raw @ raw.mT + floor)
        fit = noise.log_prob(observed - posterior.rsample())
        divergence = kl_divergence(posterior, prior)
        return fit, divergence, *torch.autograd.grad((divergence - fit).mean(), parameters)

    return step


def tobit(rows: int, device: str) -> Step:
    """Visits to a doctor in the RAND health insurance experiment, censored at zero."""
    from statsmodels.datasets import randhie

    data = randhie.load_pandas()
    x = torch.tensor(data.exog.to_numpy(), dtype=torch.float32)
    x = ((x - x.mean(0)) / x.std(0))[:rows].to(device)
    y = torch.tensor(data.endog.to_numpy(), dtype=torch.float32).log1p()[:rows].to(device)

    def fit() -> Sequence[Tensor]:
        weight = torch.zeros(x.shape[1], device=device, requires_grad=True)
        bias, log_sigma = (torch.zeros((), device=device, requires_grad=True) for _ in range(2))
        optimizer = torch.optim.Adam([weight, bias, log_sigma], lr=0.05)
        for _ in range(20):
            optimizer.zero_grad()
            mean, sigma = x @ weight + bias, log_sigma.exp()
            censored = torch.special.log_ndtr(-mean / sigma)
            loss = -torch.where(y > 0, Normal(mean, sigma).log_prob(y), censored).mean()
            loss.backward()
            optimizer.step()
        return loss, weight, bias, log_sigma

    return fit


def _python_manual(documents: int, length: int, vocabulary: int) -> Tensor:
    """Passages of the text behind `help()`, as numbers of words, one passage to a column."""
    from pydoc_data.topics import topics

    words = re.findall("[a-z]{3,}", " ".join(topics.values()).lower())
    number = {word: n for n, (word, _) in enumerate(Counter(words).most_common(vocabulary))}
    text = [number[word] for word in words if word in number]
    return torch.tensor(text[: documents * length]).view(documents, length).T


def lda(documents: int, device: str) -> Step:
    """One step of stochastic variational inference, with each word's topic summed out."""
    import pyro
    import pyro.distributions as dist
    from pyro.infer import TraceEnum_ELBO

    topics, length, vocabulary = 8, 64, 1024
    text = _python_manual(documents, length, vocabulary).to(device)

    def model() -> None:
        with pyro.plate("topics", topics, device=device):
            prior = torch.full((vocabulary,), 0.1, device=device)
            topic_words = pyro.sample("topic_words", dist.Dirichlet(prior))
        with pyro.plate("documents", documents, device=device):
            mix = pyro.sample("mix", dist.Dirichlet(torch.ones(topics, device=device)))
            with pyro.plate("words", length, device=device):
                topic = pyro.sample("topic", dist.Categorical(mix), infer={"enumerate": "parallel"})
                pyro.sample("word", dist.Categorical(topic_words[topic]), obs=text)

    def guide() -> None:
        with pyro.plate("topics", topics, device=device):
            pyro.sample("topic_words", dist.Dirichlet(pyro.param("word_counts")))
        with pyro.plate("documents", documents, device=device):
            pyro.sample("mix", dist.Dirichlet(pyro.param("topic_counts")))

    pyro.clear_param_store()
    pyro.param("word_counts", _shapes(topics, vocabulary, device=device), constraints.positive)
    pyro.param("topic_counts", _shapes(documents, topics, device=device), constraints.positive)
    parameters = [value for _, value in pyro.get_param_store().named_parameters()]
    elbo = TraceEnum_ELBO(max_plate_nesting=2)
    return descend(lambda: elbo.differentiable_loss(model, guide), parameters, rate=0.01)


def log_expected_improvement(candidates: int, device: str) -> Step:
    """What an acquisition optimiser asks for, given 50 values of Hartmann's function."""
    from botorch.acquisition import LogExpectedImprovement
    from botorch.models import SingleTaskGP
    from botorch.test_functions import Hartmann

    x = torch.rand(50, 6, dtype=torch.float64)
    y = Hartmann(negate=True)(x).unsqueeze(-1)
    dtype = torch.float64 if device == "cpu" else torch.float32  # CANN has no float64 product
    model = SingleTaskGP(x.to(device, dtype), y.to(device, dtype))
    acquisition = LogExpectedImprovement(model, best_f=y.max().to(device, dtype))
    points = torch.rand(candidates, 1, 6, dtype=torch.float64).to(device, dtype).requires_grad_()

    def step() -> Sequence[Tensor]:
        value = acquisition(points)
        return value, *torch.autograd.grad(value.sum(), points)

    return step
