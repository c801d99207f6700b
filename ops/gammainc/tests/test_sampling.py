"""The NPU's gamma and Dirichlet samplers have the right distributions, and follow the seed."""

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
import torch

import ops_multimodal_fusion as omf

SHAPES = [1e-3, 1e-2, 0.3, 0.999, 1, 1.5, 7, 100, 1e4]
COUNT = 40_000
TINY = torch.finfo(torch.float32).tiny
# A right sampler's distribution function strays further once in 1,000 seeds (Kolmogorov).
DISTANCE = 1.95 / COUNT**0.5


@pytest.fixture
def routed():
    with omf.override("npu"):
        yield


def on_npu(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype).npu()


def seeded(sampler, shapes):
    """torch_npu's way to the host refuses the device's generator, so this is our sampler."""
    return sampler(shapes, torch.Generator("npu").manual_seed(3)).cpu()


def distance(samples, distribution, least=TINY, most=np.inf):
    """Kolmogorov's, leaving out the values that torch too clamps to the type's limits."""
    x = np.sort(samples.double().numpy())
    inside = (x > least) & (x < most)
    return abs(distribution.cdf(x) - (np.arange(len(x)) + 0.5) / len(x))[inside].max()


@pytest.mark.parametrize("a", [1, 2.5, 40, 1e4, 1e8])
def test_a_round_accepts_exactly_below_its_bound(device, a):
    d = mp.mpf(a) - mp.mpf(1) / 3
    z = torch.linspace(-2, 5, 57)
    with mp.workdps(40):
        t = [mp.mpf(float(each)) / mp.sqrt(9 * d) for each in z]
        bound = torch.tensor(
            [float(d * (4.5 * s**2 + 1 - (1 + s) ** 3 + 3 * mp.log1p(s))) for s in t]
        )
    proposal = torch.tensor([float(d * (1 + s) ** 3) for s in t])

    def round_with(log_u, earlier=0.0):
        inputs = torch.tensor(float(a)), torch.tensor(earlier), z, log_u.exp()
        operator = torch.ops.ops_multimodal_fusion._gamma_round
        return operator(*(x.to(device) for x in inputs)).cpu()

    margin = 1e-3 * bound.abs() + 2e-6
    torch.testing.assert_close(round_with(bound - margin), proposal, rtol=1e-5, atol=0)
    torch.testing.assert_close(round_with(bound + margin), -proposal, rtol=1e-5, atol=0)
    assert (round_with(bound - margin, earlier=3.0) == 3).all()


@pytest.mark.npu
def test_gamma_samples_are_distributed_as_scipys(routed):
    samples = seeded(torch._standard_gamma, on_npu(SHAPES)[:, None].expand(-1, COUNT))
    for a, row in zip(SHAPES, samples, strict=True):
        assert distance(row, scipy.stats.gamma(a)) < DISTANCE, a
    assert samples.min().item() == TINY


@pytest.mark.npu
@pytest.mark.parametrize("shapes", [(1e-3, 2e-3, 1e-3), (0.1, 1, 5), (1e4, 3e3, 0.5)])
def test_dirichlet_samples_sum_to_one_and_have_beta_marginals(routed, shapes):
    samples = seeded(torch._sample_dirichlet, on_npu(shapes).expand(COUNT, -1))
    assert (samples.sum(-1) - 1).abs().max() < 3e-7
    assert samples.min() > 0
    assert samples.max() < 1
    for a, column in zip(shapes, samples.T, strict=True):
        assert distance(column, scipy.stats.beta(a, sum(shapes) - a), most=0.9999) < DISTANCE


@pytest.mark.npu
@pytest.mark.parametrize("sampler", [torch._standard_gamma, torch._sample_dirichlet])
def test_samples_follow_the_devices_seed_and_leave_the_cpus_alone(routed, sampler):
    shapes, host = on_npu([0.5, 2.0] * 8), torch.get_rng_state()

    def twice(**keywords):
        return torch.stack([sampler(shapes, **keywords) for _ in range(2)]).cpu()

    torch.npu.manual_seed(5)
    first = twice()
    torch.npu.manual_seed(5)
    own = [twice(generator=torch.Generator("npu").manual_seed(7)) for _ in range(2)]
    assert torch.equal(twice(), first)
    assert torch.equal(*own)
    assert not torch.equal(first[0], first[1])
    assert not torch.equal(own[0], first)
    assert torch.equal(torch.get_rng_state(), host)


def test_the_cpus_random_stream_stays_torchs():
    def samples():
        torch.manual_seed(1)
        shapes = torch.tensor([0.5, 2.0, 30.0])
        return torch.cat([torch._standard_gamma(shapes), torch._sample_dirichlet(shapes)])

    with omf.override("cpu"):
        routed_samples = samples()
    assert torch.equal(routed_samples, samples())


@pytest.mark.npu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("sampler", [torch._standard_gamma, torch._sample_dirichlet])
def test_layouts_and_types_give_the_samples_of_dense_float32(routed, sampler, dtype):
    shapes = on_npu([[4.0, 8, 16], [32, 64, 5]], dtype).T

    assert torch.equal(
        seeded(sampler, shapes), seeded(sampler, shapes.float().contiguous()).to(dtype)
    )
    assert seeded(sampler, shapes[:0]).shape == (0, 2)
    assert seeded(sampler, shapes[:, :0]).shape == (3, 0)


@pytest.mark.npu
def test_gamma_at_the_edges(routed):
    samples = torch._standard_gamma(on_npu([0, 1e-38, 1e30, np.inf, np.nan, -0.5])).cpu()
    expected = torch.tensor([TINY, TINY, 1e30, np.inf, np.nan, np.nan])
    torch.testing.assert_close(samples, expected, rtol=1e-6, atol=0, equal_nan=True)
    assert torch._standard_gamma(on_npu(2.0)).shape == ()


@pytest.mark.npu
def test_dirichlet_of_the_largest_and_the_least_shapes(routed):
    samples = seeded(torch._sample_dirichlet, on_npu([[3e38, 3e38], [1e38, 3e38]]))
    torch.testing.assert_close(samples, torch.tensor([[0.5, 0.5], [0.25, 0.75]]))
    for least in (2.0**-149, 1e-35):  # all the mass goes to one of them, in their ratio
        samples = seeded(torch._sample_dirichlet, on_npu([least, 3 * least, 0]).expand(COUNT, -1))
        assert (samples.mean(0) - torch.tensor([0.25, 0.75, 0])).abs().max() < DISTANCE
