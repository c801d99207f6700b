"""The routed samplers have the right distributions, follow the seed, and stay on the device."""

import importlib
from math import inf, nan

import numpy as np
import pytest
import scipy.stats
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same

COUNT = 20_000
RATES = [1e-3, 0.1, 1, 6.5, 19.9, 20, 33.3, 1e3, 1e5, 1e7]
TRIALS = [
    *[(1, 0.5), (5, 0.999), (12, 0.3), (39, 0.5), (40, 0.5), (100, 0.79), (1e3, 1e-5)],
    *[(1e3, 0.4), (1e5, 0.9999), (1e7, 1e-6), (1e7, 0.37), (1e7, 0.999), (1e12, 1e-10)],
]
SAMPLERS = {
    "poisson": torch.poisson,
    "binomial": lambda x, generator=None: torch.binomial(x, torch.full_like(x, 0.375), generator),
}
each_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)


@pytest.fixture
def routed():
    with omf.override("npu"):
        yield


def on_npu(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype).npu()


def seeded(sampler, *parameters):
    """torch_npu's way to the host refuses the device's generator, so this is our sampler."""
    return sampler(*parameters, generator=torch.Generator("npu").manual_seed(3)).cpu()


def assert_distributed(samples, law):
    """Pearson's test, in about 40 bins. A right sampler fails it once in 10,000 seeds."""
    samples = samples.double().numpy()
    assert (law.pmf(samples) > 0).all()
    edges = np.unique(law.ppf([5e-4, *np.linspace(0.025, 0.975, 39), 1 - 5e-4]))
    edges = np.union1d(edges, edges[:1] - 1)
    edges = edges[(law.cdf(edges) > 2.5e-4) & (law.sf(edges) > 2.5e-4)]
    expected = np.diff([0, *law.cdf(edges), 1]) * len(samples)
    found = np.bincount(np.searchsorted(edges, samples), minlength=len(expected))
    assert scipy.stats.chisquare(found, expected).pvalue > 1e-4, law.args
    if law.std() > 3:  # a proposal that was rounded too soon would favour even numbers
        assert abs((samples % 2).mean() - 0.5) < 2 / len(samples) ** 0.5, law.args


@pytest.mark.npu
def test_poisson_samples_have_the_exact_probabilities(routed):
    rates = on_npu(RATES)
    samples = seeded(torch.poisson, rates[:, None].expand(-1, COUNT))
    for rate, row in zip(rates.tolist(), samples, strict=True):
        assert_distributed(row, scipy.stats.poisson(rate))


@pytest.mark.npu
def test_binomial_samples_have_the_exact_probabilities(routed):
    trials = on_npu(TRIALS)
    samples = seeded(torch.binomial, trials[:, :1].expand(-1, COUNT), trials[:, 1:])
    for (n, p), row in zip(trials.tolist(), samples, strict=True):
        assert_distributed(row, scipy.stats.binom(n, p))


@pytest.mark.npu
def test_means_beyond_the_types_whole_numbers_keep_their_spread(routed):
    means = on_npu([1e8, 1e11])[:, None].expand(-1, 4000)
    poisson = seeded(torch.poisson, means)
    binomial = seeded(torch.binomial, means * 2, on_npu(0.5))
    for samples, variance in [(poisson, means), (binomial, means / 2)]:
        scores = (samples - means.cpu()) / variance.cpu().sqrt()
        assert scores.mean(1).abs().max() < 4 / 4000**0.5
        assert (scores.std(1) - 1).abs().max() < 4 / 8000**0.5


@pytest.mark.npu
def test_poisson_at_the_edges(routed):
    rates = on_npu([0, -0.0, 1e-45, 1e30, 3.4e38, inf, nan, -1, -1e-30, -inf])
    expected = torch.tensor([0, 0, 0, 1e30, 3.4e38, inf, nan, nan, nan, nan])
    assert_same(seeded(torch.poisson, rates), expected)


@pytest.mark.npu
def test_binomial_at_the_edges(routed):
    as_torch = [[0, 0.5, 0], [0, 1, 0], [7, 0, 0], [7, 1, 7], [1e30, 1, 1e30], [7, nan, nan]]
    as_torch += [[-3, 0.5, 0], [7, -0.5, 0], [7, 1.5, 7], [0.9, 0.5, 0], [inf, 0, 0], [inf, 1, inf]]
    others = [[nan, 0.5, nan], [nan, 0, nan], [inf, 0.3, inf], [inf, 0.7, inf], [7.5, 1, 7]]
    count, prob, expected = torch.tensor([*as_torch, *others, [3e38, 0.5, 1.5e38]]).T
    assert_same(seeded(torch.binomial, count.npu(), prob.npu()), expected)
    first = slice(len(as_torch))
    assert_same(torch.binomial(count[first], prob[first]), expected[first])


@pytest.mark.npu
@each_sampler
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_layouts_and_types_give_the_samples_of_dense_float32(routed, sampler, dtype):
    x = on_npu([[4.0, 8, 160], [320, 64, 5]], dtype).T
    assert_same(seeded(sampler, x), seeded(sampler, x.float().contiguous()).to(dtype))
    assert seeded(sampler, x[:0]).shape == (0, 2)
    assert seeded(sampler, x[0, 0]).shape == ()


@pytest.mark.npu
@each_sampler
def test_the_devices_seed_decides_and_the_hosts_is_untouched(routed, sampler):
    x, host = on_npu([5.0, 200.0] * 8), torch.get_rng_state()
    torch.npu.manual_seed(5)
    first, second = sampler(x).cpu(), sampler(x).cpu()
    torch.npu.manual_seed(5)
    assert torch.equal(seeded(sampler, x), seeded(sampler, x))
    assert torch.equal(sampler(x).cpu(), first)
    assert not torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), host)


@each_sampler
def test_the_cpus_random_stream_stays_torchs(sampler):
    def samples():
        return sampler(torch.tensor([3.0, 40, 1e4]), torch.manual_seed(1))

    expected = samples()
    with omf.override():
        assert torch.equal(samples(), expected)


@pytest.mark.npu
@pytest.mark.filterwarnings("ignore:.*fall back to run on the CPU")
def test_what_is_not_served_is_left_to_torch(routed):
    assert torch.poisson(on_npu([0.0], torch.float64)).tolist() == [0]
    with pytest.raises((RuntimeError, ValueError), match="Long"):
        torch.binomial(on_npu([3], torch.int64), on_npu([0.5]))
    with pytest.raises(RuntimeError, match="must match"):
        torch.binomial(on_npu([3.0, 4]), on_npu([0.5, 0.5, 0.5]))


@pytest.mark.npu
@pytest.mark.simulator
def test_torchs_distributions_never_wait_for_the_host_or_visit_it(routed):
    simulator, x = importlib.import_module("omf_sim"), on_npu([3.0, 50.0]).requires_grad_()
    laws = [
        torch.distributions.Poisson(x, validate_args=False),
        torch.distributions.Binomial(x, x / 100, validate_args=False),
    ]
    before, waits = simulator.served_by_cpu(), simulator.host_waits()
    samples = [law.sample((4,)) for law in laws]
    torch.poisson(x).sum().backward()
    assert simulator.host_waits() == waits
    used = {name for name, n in simulator.served_by_cpu().items() if n > before.get(name, 0)}
    assert used <= simulator.native_operators()
    assert [sample.shape for sample in samples] == [(4, 2)] * 2
    assert x.grad.tolist() == [0, 0]
