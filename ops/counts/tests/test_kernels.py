"""Given uniforms on a grid, the kernels give each outcome its exact share, with no chance in it."""

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
import torch

from ops_multimodal_fusion.testing.checks import assert_same, boundary_sizes

KERNELS = torch.ops.ops_multimodal_fusion
LARGE = [
    *[(rate,) for rate in (20, 20.5, 21.9, 77.3, 1e3, 123456.7, 1e7)],
    *[(40, 0.5), (41, 0.5), (45, 0.45), (101, 0.8), (2**11, 2**-6), (1e4, 0.25)],
    *[(1e7, 0.5), (1e7, 1 - 2**-12), (2.0**40, 2**-35), (2.0**127, 2**-120)],
]
SMALL = [
    *[(rate,) for rate in (1e-3, 0.4, 1, 7.5, 19.99)],
    *[(1, 0.5), (2, 0.9), (10, 0.3), (39, 0.5), (1e3, 0.99), (1e7, 1e-6)],
]


def run(step, parameters, u, v, device):
    name = f"_{'poisson' if len(parameters) == 1 else 'binomial'}_{step}"
    inputs = (torch.as_tensor(x, dtype=torch.float32).to(device) for x in (*parameters, u, v))
    return getattr(KERNELS, name)(*inputs).cpu().double().numpy()


def rounded(parameters):
    return [float(np.float32(x)) for x in parameters]


def exact_mass(k, *parameters):
    with mp.workdps(60):
        k, *given = map(mp.mpf, (k, *parameters))
        if len(given) == 1:
            return float(given[0] ** k * mp.exp(-given[0]) / mp.factorial(k))
        n, p = given
        return float(mp.binomial(n, k) * p**k * (1 - p) ** (n - k))


def hat(parameters, u):
    """The density of the proposals at u, times the area that the kernel gives the hat."""
    n, p = parameters if len(parameters) == 2 else (None, 0)
    p = min(p, 1 - p)
    b = 1.15 + 2.53 * np.sqrt(n * p * (1 - p) if n else parameters[0])
    a = 0.0248 * b + 0.01 * p - 0.0873
    return (1.135 + 2.05 / b) / (a / (0.5 - abs(u - 0.5)) ** 2 + b)


@pytest.mark.parametrize("parameters", LARGE, ids=str)
def test_a_round_accepts_in_proportion_to_the_exact_probability(parameters, device):
    parameters, u = rounded(parameters), np.linspace(1 / 64, 63 / 64, 32)
    k = -run("round", parameters, u, 0, device)
    assert (k > 0).sum() >= 28
    u, k = u[k > 0], np.floor(k[k > 0])
    share = np.array([exact_mass(each, *parameters) for each in k]) / hat(parameters, u)
    margin = 1e-5 * share + 2.0**-24
    assert (np.floor(-run("round", parameters, u, share - margin, device)) == k).all()
    assert (run("round", parameters, u, share + margin, device) == parameters[0]).all()


def test_the_hat_covers_every_law():
    """Otherwise the largest v would still be accepted somewhere."""
    means = torch.cat([torch.linspace(20, 30, 101), torch.logspace(1.5, 7.5, 60)])[:, None]
    u = torch.linspace(0, 1, 4001)
    laws = [((means / p).ceil(), p) for p in (0.5, 0.47, 0.4, 0.3, 0.2, 0.1, 0.01, 1e-5)]
    for parameters in [(means,), *laws]:
        assert (run("round", parameters, u, 1, "cpu") > 0).all()


@pytest.mark.parametrize("parameters", [(20,), (40, 0.5), (1e7,)], ids=str)
def test_few_proposals_are_rejected(parameters):
    u, v = (torch.arange(1000) + 0.5) / 1000, (torch.arange(500)[:, None] + 0.5) / 500
    assert (run("round", parameters, u, v, "cpu") > 0).mean() < 0.265


@pytest.mark.parametrize("parameters", LARGE[:1] + LARGE[7:8], ids=str)
def test_the_ends_of_the_uniforms_give_no_outlier(parameters, device):
    assert (run("round", parameters, [0, 2**-24, 1e-3, 1 - 1e-3, 1], 0, device) > 0).all()


@pytest.mark.parametrize("parameters", SMALL, ids=str)
def test_inversion_gives_each_outcome_its_share(parameters, device):
    parameters, count = rounded(parameters), 2**13
    law = (scipy.stats.poisson if len(parameters) == 1 else scipy.stats.binom)(*parameters)
    samples = run("finish", parameters, np.arange(count) / count, 0.5, device)
    outcomes, times = np.unique(samples, return_counts=True)
    assert abs(times - count * law.pmf(outcomes)).max() < 1.01
    assert law.pmf(run("finish", parameters, 1, 1, device)) > 0


@pytest.mark.parametrize("parameters", [(1e-9,), (1e3, 1e-12)], ids=str)
def test_a_chance_below_one_uniforms_step_is_kept(parameters, device):
    v = np.array([0.999e-9, 1.001e-9]) * 2**16
    assert run("finish", parameters, 0, v, device).tolist() == [1, 0]


def test_an_accepted_sample_stays_and_a_rejected_one_gets_the_mean(device):
    states = [-0.5, -7, -3e7, 100.25]
    assert run("round", (states[:3], 0.5), 0.5, 0, device).tolist() == states[:3]
    assert run("round", (states[:3],), 0.5, 0, device).tolist() == states[:3]
    assert run("finish", (states,), 0.5, 0.5, device).tolist() == [0, 7, 3e7, 100]
    assert run("finish", (states, 0.75), 0.5, 0.5, device).tolist() == [0, 7, 3e7, 75]


@pytest.mark.npu
def test_tile_boundaries():
    """Each length gives the first results of a longer call."""
    finish, sizes = torch.ops.ops_multimodal_fusion._poisson_finish, boundary_sizes()
    rate, u, v = torch.rand(3, max(sizes))
    inputs = rate * 10 + 1, u, v
    whole = finish(*(x.npu() for x in inputs)).cpu()
    assert len(whole.unique()) > 10
    for size in sizes:
        assert_same(finish(*(x[:size].npu() for x in inputs)), whole[:size])
