"""The jobs, their targets, and what it means for two answers to agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .programs import Step, fitting, geometry, probability, robotics


def _without_sign(answer: Sequence[Tensor]) -> Sequence[Tensor]:
    """A normal and its opposite have one outer product."""
    normals, *rest = answer
    return normals[:, :, None] * normals[:, None], *rest


def _without_scale(*, fundamental: bool) -> Callable[[Sequence[Tensor]], Sequence[Tensor]]:
    """For a matrix on pixels, whose entries differ by 10⁵ and whose scale means nothing."""

    def comparable(answer: Sequence[Tensor]) -> Sequence[Tensor]:
        camera = torch.tensor([[200, 0, 320], [0, 200, 320], [0, 0, 1]], dtype=torch.float64)
        matrix = (camera.T if fundamental else camera.inverse()) @ answer[0] @ camera
        return _without_sign([normalize(matrix.flatten(1))])

    return comparable


def _with_one_norm_per_topic(answer: Sequence[Tensor]) -> Sequence[Tensor]:
    """Over 1,024 words, torch's gradient of a Dirichlet sample is 10% off or more for some."""
    loss, of_words, of_documents = answer
    return loss, of_words.norm(dim=1), of_documents


@dataclass(frozen=True)
class Job:
    title: str
    program: Callable[[int, str], Step]
    size: int
    small_size: int
    """For the simulator, and for tests."""
    target: float
    tolerance: float
    library: str = "torch"
    comparable: Callable[[Sequence[Tensor]], Sequence[Tensor]] = list
    """Removes what the mathematics leaves open, such as a vector's sign."""
    ill_conditioned: float = 0
    """The share of elements that float32 leaves undetermined. They need only be finite."""
    draws_samples: bool = False
    """The CPU's random stream is the same under `override()`, but the NPU's is another."""
    npu_tolerance: float | None = None
    """For a job that runs in a narrower type there."""

    def allowed(self, device: str) -> float:
        return self.npu_tolerance if device == "npu" and self.npu_tolerance else self.tolerance

    def is_available(self) -> bool:
        return find_spec(self.library) is not None

    def prepare(self, size: int, device: str) -> Step:
        torch.manual_seed(0)
        return self.program(size, device)

    def disagreement(self, answer: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
        """The worst element's error, over its size plus its tensor's typical size."""
        found, wanted = (
            self.comparable([x.detach().cpu().double() for x in side])
            for side in (answer, expected)
        )
        errors = [
            (x - y).abs() / (y.abs() + y.square().mean().sqrt())
            for x, y in zip(found, wanted, strict=True)
        ]
        if not all(error.isfinite().all() for error in errors):
            return torch.inf
        return max(float(error.quantile(1 - self.ill_conditioned)) for error in errors)

    def disagreement_with_draws(self, answer: Sequence[Tensor], size: int) -> float:
        """How far a tensor's mean magnitude lies beyond 6 deviations of torch's on the CPU."""

        def magnitudes(tensors: Sequence[Tensor]) -> Tensor:
            return torch.stack([x.detach().cpu().double().abs().mean() for x in tensors])

        draws = []
        for seed in range(1, 17):
            step = self.prepare(size, "cpu")
            torch.manual_seed(seed)
            draws.append(magnitudes(step()))
        deviation, mean = torch.std_mean(torch.stack(draws), 0)
        excess = ((magnitudes(answer) - mean).abs() - 6 * deviation) / mean
        return float(excess.nan_to_num(torch.inf, torch.inf).clamp(min=0).max())


JOBS = {
    "divergences": Job(
        "KL and entropy of Dirichlet, Beta and Gamma, 200,000 values, with backward",
        probability.divergences,
        size=200_000,
        small_size=500,
        target=3.5,
        tolerance=1e-4,
    ),
    "beta": Job(
        "`Beta.rsample` and `entropy`, 100,000 values, with backward",
        probability.beta_policy,
        size=100_000,
        small_size=10_000,
        target=1.7,
        tolerance=1e-2,  # torch's gradient of a sample is an approximation
        draws_samples=True,
    ),
    "tobit": Job(
        "Tobit regression on statsmodels' `randhie`, 20 steps of Adam",
        probability.tobit,
        size=20_190,
        small_size=500,
        target=1.5,
        tolerance=1e-4,
        library="statsmodels",
    ),
    "rician": Job(
        "A Rician likelihood by `i0e`, 4,096 voxels measured 32 times, with backward",
        probability.rician,
        size=4_096,
        small_size=32,
        target=2,
        tolerance=1e-4,
    ),
    "normals": Job(
        "Normals of 65,536 points from 16 given neighbours, by `eigh`",
        geometry.normals,
        size=65_536,
        small_size=256,
        target=2.5,
        tolerance=1e-3,
        library="scipy",
        comparable=_without_sign,
    ),
    "fundamental": Job(
        "kornia `find_fundamental`, 4,000 problems of 12 points",
        geometry.fundamental,
        size=4_000,
        small_size=512,  # with fewer, kornia takes another path
        target=2,
        tolerance=1e-2,
        library="kornia",
        comparable=_without_scale(fundamental=True),
        ill_conditioned=0.01,  # there torch is as far from its float64 answer as we are
    ),
    "homography": Job(
        "kornia `find_homography_dlt`, the same size",
        geometry.homography,
        size=4_000,
        small_size=512,
        target=1.3,
        tolerance=1e-3,
        library="kornia",
        comparable=_without_scale(fundamental=False),
    ),
    "particles": Job(
        "A material-point step with `svd` and `det`, 10,000 particles",
        geometry.material_points,
        size=10_000,
        small_size=256,
        target=2,
        tolerance=1e-3,
    ),
    "kalman": Job(
        "A Kalman filter on 4,096 tracks of six states, ten frames, with `cholesky_solve`",
        robotics.kalman,
        size=4_096,
        small_size=64,
        target=2,
        tolerance=1e-3,
    ),
    "gaussians": Job(
        "`MultivariateNormal`'s `rsample`, `log_prob` and KL, 4,096 of order 6, with backward",
        probability.multivariate_normal,
        size=4_096,
        small_size=256,
        target=2.2,
        tolerance=1e-4,
        draws_samples=True,
    ),
    "arms": Job(
        "An operational-space controller for 4,096 arms of seven joints",
        robotics.operational_space,
        size=4_096,
        small_size=64,
        target=4,
        tolerance=1e-3,
    ),
    "icp": Job(
        "Generalised ICP on 16,384 points, five steps",
        robotics.generalised_icp,
        size=16_384,
        small_size=256,
        target=2.5,
        tolerance=1e-4,
        library="scipy",
    ),
    "peaks": Job(
        "Levenberg-Marquardt by `lstsq`, 1,024 peaks of 24 samples, eight steps",
        fitting.levenberg_marquardt,
        size=1_024,
        small_size=64,
        target=3.5,
        tolerance=1e-3,  # near the end, rounding decides whether a step is taken
    ),
    "kinematics": Job(
        "Forward kinematics by `matrix_exp`, 2,048 arms of seven joints, with backward",
        robotics.forward_kinematics,
        size=2_048,
        small_size=16,
        target=4.5,
        tolerance=1e-4,
    ),
    "lda": Job(
        "Pyro LDA, one step on 32 documents",
        probability.lda,
        size=32,
        small_size=4,
        target=0.95,
        tolerance=3e-2,  # torch's approximation makes the words' gradient 1.5% too small
        library="pyro",
        comparable=_with_one_norm_per_topic,
        draws_samples=True,
    ),
    "logei": Job(
        "BoTorch LogEI in float64, 512 candidates, with backward",
        probability.log_expected_improvement,
        size=512,
        small_size=16,
        target=0.95,
        tolerance=1e-9,
        library="botorch",
        npu_tolerance=1e-3,
    ),
}
