"""Point clouds, poses, cameras and a simulation of an elastic solid."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from . import Step


def normals(count: int, device: str) -> Step:
    """Of a noisy ellipsoid, each from the covariance of its 16 nearest points."""
    from scipy.spatial import KDTree

    cloud = normalize(torch.randn(count, 3)) * torch.tensor([3, 2, 1])
    cloud += 1e-3 * torch.randn(count, 3)
    nearest = torch.from_numpy(KDTree(cloud.numpy()).query(cloud.numpy(), k=16)[1]).to(device)
    points = cloud.to(device)

    def step() -> Sequence[Tensor]:
        patches = points[nearest]
        centred = patches - patches.mean(1, keepdim=True)
        variances, axes = torch.linalg.eigh(centred.mT @ centred / 16)
        curvature = variances[:, 0] / variances.sum(1)
        return axes[..., 0], curvature

    return step


def _two_views(problems: int, relief: float, device: str) -> list[Tensor]:
    """Pixels of 12 points in two cameras, with noise. With no relief the points lie in a plane."""
    scene = (2 * torch.rand(problems, 12, 3) - 1) * torch.tensor([2, 2, relief])
    spin = 0.1 * torch.randn(problems, 3, 3)
    shift = normalize(torch.randn(problems, 1, 3) * torch.tensor([1, 1, 0.2]), dim=-1)
    moved = scene @ torch.linalg.matrix_exp(spin - spin.mT) + shift
    views = [500 * x[..., :2] / (x[..., 2:] + 6) + 320 for x in (scene, moved)]
    return [(view + 0.5 * torch.randn_like(view)).to(device) for view in views]


def fundamental(problems: int, device: str) -> Step:
    from kornia.geometry import find_fundamental

    left, right = _two_views(problems, 2, device)
    return lambda: [find_fundamental(left, right)]


def homography(problems: int, device: str) -> Step:
    from kornia.geometry import find_homography_dlt

    left, right = _two_views(problems, 0, device)
    return lambda: [find_homography_dlt(left, right)]


def aligned_poses(poses: int, device: str) -> Step:
    """The mean error of 17 joints, once each predicted skeleton is turned onto the true one."""
    import roma

    truth = torch.randn(poses, 17, 3) * torch.tensor([0.2, 0.5, 0.1])
    guess = (truth + 0.05 * torch.randn_like(truth)) @ roma.random_rotmat(poses)
    predicted = (guess + torch.randn(poses, 1, 3)).to(device).requires_grad_()
    truth = truth.to(device)
    method = "auto" if device == "cpu" else "svd"  # the default needs float64 products

    def step() -> Sequence[Tensor]:
        x, y = (joints - joints.mean(1, keepdim=True) for joints in (predicted, truth))
        rotation = roma.special_procrustes(y.mT @ x, method=method)
        error = (x @ rotation.mT - y).norm(dim=2).mean(1)
        return error, *torch.autograd.grad(error.mean(), predicted)

    return step


def _rotation(quaternion: Tensor) -> Tensor:
    w, x, y, z = normalize(quaternion).unbind(1)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return torch.stack(entries, 1).view(-1, 3, 3)


def splats(count: int, device: str) -> Step:
    """Each Gaussian's pixel and conic in one camera. Random numbers are the renderer's gradient."""
    means, quaternions = 2 * torch.rand(count, 3) - 1, torch.randn(count, 4)
    log_scales = 0.5 * torch.randn(count, 3) - 4.5
    parameters = [x.to(device).requires_grad_() for x in (means, quaternions, log_scales)]
    view, focal = _rotation(torch.randn(1, 4))[0].to(device), 1_000
    shift, blur = torch.tensor([0, 0, 4.0], device=device), 0.3 * torch.eye(2, device=device)
    from_renderer = [torch.randn(count, width).to(device) for width in (2, 3)]

    def step() -> Sequence[Tensor]:
        means, quaternions, log_scales = parameters
        axes = _rotation(quaternions) * log_scales.exp()[:, None]
        x, y, z = (means @ view.T + shift).unbind(1)
        zoom, zero = focal / z, torch.zeros_like(z)
        jacobian = torch.stack([zoom, zero, -zoom * x / z, zero, zoom, -zoom * y / z], 1)
        to_image = jacobian.view(-1, 2, 3) @ view
        covariance = to_image @ (axes @ axes.mT) @ to_image.mT + blur
        a, b, c = covariance[:, 0, 0], covariance[:, 0, 1], covariance[:, 1, 1]
        conics = torch.stack([c, -b, a], 1) / (a * c - b * b)[:, None]
        pixels = torch.stack([zoom * x, zoom * y], 1) + 400
        return pixels, conics, *torch.autograd.grad([pixels, conics], parameters, from_renderer)

    return step


def material_points(count: int, device: str) -> Step:
    """A whole step of MLS-MPM for snow: stress, particles to grid, and grid to particles."""
    cells, dt, mu, lam, gravity = 32, 1e-4, 400.0, 300.0, 9.8
    position = (0.3 + 0.4 * torch.rand(count, 3)).to(device)
    velocity = torch.randn(count, 3).to(device)
    affine = torch.randn(count, 3, 3).to(device)
    deformation = (torch.eye(3) + 0.05 * torch.randn(count, 3, 3)).to(device)
    eye = torch.eye(3, device=device)
    stencil = torch.cartesian_prod(*[torch.arange(3)] * 3).to(device)
    strides = torch.tensor([cells * cells, cells, 1], device=device)

    def step() -> Sequence[Tensor]:
        u, stretch, vh = torch.linalg.svd((eye + dt * affine) @ deformation)
        f = u * stretch.clamp(0.975, 1.0075)[:, None] @ vh
        j = torch.linalg.det(f)[:, None, None]
        stress = 2 * mu * (f - u @ vh) @ f.mT + lam * j * (j - 1) * eye

        base = (position * cells - 0.5).floor()
        x = position * cells - base
        w = torch.stack([0.5 * (1.5 - x) ** 2, 0.75 - (x - 1) ** 2, 0.5 * (x - 0.5) ** 2], 1)
        weight = w[:, :, None, None, 0] * w[:, None, :, None, 1] * w[:, None, None, :, 2]
        weight = weight.reshape(count, 27, 1)
        offset = (stencil - x[:, None]) / cells
        node = ((base.long() * strides).sum(1)[:, None] + (stencil * strides).sum(1)).flatten()
        momentum = velocity[:, None] + offset @ (affine - 4 * cells**2 * dt * stress).mT
        grid = torch.zeros(cells**3, 4, device=device)
        grid.index_add_(0, node, torch.cat([weight * momentum, weight], 2).view(-1, 4))

        flow = grid[:, :3] / grid[:, 3:].clamp(min=1e-10) - dt * gravity * eye[2]
        gathered = weight * flow[node].view(count, 27, 3)
        new_velocity = gathered.sum(1)
        return position + dt * new_velocity, new_velocity, 4 * cells**2 * gathered.mT @ offset, f

    return step
