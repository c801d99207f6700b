"""Batched Kabsch alignment with `nearest_rotation`, and training through it.

A tracker sees a cube's eight corners, some more noisily than others. From the error in the
estimated poses alone, training learns how far to trust each corner. The poses are generated, so
that the answer is known: for small noise, the best weights are the inverse variances.
"""

import argparse

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

import ops_multimodal_fusion as omf

NOISE = np.array([0.02, 0.02, 0.03, 0.03, 0.05, 0.05, 0.2, 0.2])
POSES = 512


def load() -> tuple[Tensor, Tensor, Tensor]:
    """The cube (8, 3), where its corners were seen (POSES, 8, 3), and the true rotations."""
    random = np.random.default_rng(0)
    cube = np.indices((2, 2, 2)).reshape(3, 8).T - 0.5
    truth = Rotation.from_quat(random.normal(size=(POSES, 4))).as_matrix()
    seen = cube @ truth.swapaxes(1, 2) + random.normal(size=(POSES, 1, 3))
    seen += NOISE[:, None] * random.normal(size=seen.shape)
    return torch.tensor(cube).float(), torch.tensor(seen).float(), torch.tensor(truth).float()


def kabsch(source: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """The rotations that best carry `source` to `target`, given weights that sum to 1."""
    weights = weights[:, None]
    source = source - (weights * source).sum(-2, keepdim=True)
    target = target - (weights * target).sum(-2, keepdim=True)
    return omf.nearest_rotation(target.mT @ (weights * source))


def solve(cube: Tensor, seen: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The learnt weights, and the error in degrees before and after training."""

    def error(logits: Tensor) -> Tensor:
        # Rotations a small angle apart differ by sqrt(2) times that angle.
        difference = kabsch(cube, seen, logits.softmax(0)) - truth
        return (difference.square().sum((1, 2)).mean() / 2).sqrt()

    logits = cube.new_zeros(len(cube), requires_grad=True)
    optimizer = torch.optim.SGD([logits], lr=2.0, momentum=0.6)
    before = error(logits.detach())
    for _ in range(25):
        optimizer.zero_grad()
        error(logits).log().backward()
        optimizer.step()
    learnt = logits.detach()
    return learnt.softmax(0), torch.stack([before, error(learnt)]) * (180 / torch.pi)


def reference(cube: Tensor, seen: Tensor, truth: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The inverse variances, and SciPy's error with equal weights and with those."""
    source, targets = cube.double().numpy(), seen.double().numpy()

    def error(w: np.ndarray) -> float:
        found = [Rotation.align_vectors(t - w @ t, source - w @ source, w)[0] for t in targets]
        difference = Rotation.concatenate(found).as_matrix() - truth.numpy()
        return np.sqrt(np.square(difference).sum((1, 2)).mean() / 2)

    best = NOISE**-2 / (NOISE**-2).sum()
    return best, np.degrees([error(np.full(8, 1 / 8)), error(best)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    data = load()
    weights, errors = solve(*(tensor.to(device) for tensor in data))
    best_weights, scipy_errors = reference(*data)

    print(f"{'noise':>8}{'learnt weight':>18}{'inverse variance':>18}")
    for noise, ours, best in zip(NOISE, weights.tolist(), best_weights, strict=True):
        print(f"{noise:8}{ours:18.3f}{best:18.3f}")
    print(f"\n{'weights':>8}{'error in degrees':>18}{'SciPy':>18}")
    for name, ours, theirs in zip(["equal", "unequal"], errors.tolist(), scipy_errors, strict=True):
        print(f"{name:>8}{ours:18.3f}{theirs:18.3f}")


if __name__ == "__main__":
    main()
