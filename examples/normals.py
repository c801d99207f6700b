"""Surface normals of a real depth image, with `eigh`.

The scene is the motorcycle of the Middlebury 2014 stereo set (Scharstein and others), as
scikit-image ships it. The points of each small window scatter least along the surface's normal, so
that is the first eigenvector of their covariance. With `select`, the gradients of the normal and of
its scatter stay right where a window is round, and so its other two eigenvalues tie.
"""

import argparse

import numpy as np
import scipy.linalg
import skimage.data
import torch
from torch import Tensor

import ops_multimodal_fusion as omf

# The camera, from scikit-image's description of the data: pixels, and metres for the baseline.
FOCAL_LENGTH, CENTRE, OFFSET, BASELINE = 994.978, (311.193, 254.877), 31.086, 0.193001
WINDOW = 7


def load() -> tuple[Tensor]:
    """The points (windows, WINDOW², 3) of each window in which every pixel has a depth."""
    disparity = torch.tensor(skimage.data.stereo_motorcycle()[2]).float()
    rows, columns = torch.meshgrid(*map(torch.arange, disparity.shape), indexing="ij")
    rays = [columns - CENTRE[0], rows - CENTRE[1], torch.full_like(disparity, FOCAL_LENGTH)]
    points = torch.stack([*rays, disparity], -1)
    windows = points.unfold(0, WINDOW, WINDOW).unfold(1, WINDOW, WINDOW).reshape(-1, 4, WINDOW**2)
    windows = windows[windows[:, 3].isfinite().all(-1)].mT
    return (windows[..., :3] * (BASELINE / (windows[..., 3:] + OFFSET)),)


def normals(points: Tensor) -> tuple[Tensor, Tensor]:
    """Unit normals that face the camera, and the share of each window's scatter along them."""
    centres = points.mean(-2, keepdim=True)
    centred = points - centres
    scatter = centred.mT @ centred
    least, vectors = omf.eigh(scatter, select=slice(1))
    normal = vectors[..., 0]
    away = (normal * centres[:, 0]).sum(-1, keepdim=True) > 0
    return torch.where(away, -normal, normal), least[:, 0] / scatter.diagonal(0, -2, -1).sum(-1)


def solve(points: Tensor) -> tuple[Tensor, Tensor]:
    """The scene's mean normal, and its mean roughness in per cent."""
    found, roughness = normals(points)
    return found.mean(0), 100 * roughness.mean(0, keepdim=True)


def scipy_normals(points: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """As `normals`, in float64, by an SVD of the points that never forms their covariance."""
    found, roughness = [], []
    for window in points.double().numpy():
        _, spreads, axes = scipy.linalg.svd(window - window.mean(0), full_matrices=False)
        found.append(axes[2] * -np.sign(axes[2] @ window.mean(0)))
        roughness.append(spreads[2] ** 2 / (spreads**2).sum())
    return np.array(found), np.array(roughness)


def reference(points: Tensor) -> tuple[np.ndarray, np.ndarray]:
    found, roughness = scipy_normals(points)
    return found.mean(0), 100 * roughness.mean(keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    (points,) = load()
    ours = [x for result in solve(points.to(device)) for x in result.tolist()]
    theirs = np.concatenate(reference(points))
    print(f"{f'mean of {len(points):,} windows':<24}{'eigh':>10}{'SciPy':>10}")
    names = ["normal, right", "normal, down", "normal, forward", "roughness in per cent"]
    for name, found, expected in zip(names, ours, theirs, strict=True):
        print(f"{name:<24}{found:10.4f}{expected:10.4f}")


if __name__ == "__main__":
    main()
