"""Tracking, control, registration and kinematics, for many objects at once."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from . import Step


def _cross_matrix(w: Tensor) -> Tensor:
    x, y, z = w.unbind(-1)
    zero = torch.zeros_like(x)
    return torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], -1).unflatten(-1, (3, 3))


def _twist_matrix(twist: Tensor) -> Tensor:
    """The 4 x 4 matrix of an angular and a linear velocity."""
    top = torch.cat([_cross_matrix(twist[..., :3]), twist[..., 3:, None]], -1)
    return pad(top, (0, 0, 0, 1))


def kalman(tracks: int, device: str) -> Step:
    """Ten frames of positions in space, with a model of constant velocity, in Joseph's form."""
    dt, frames = 0.1, 10
    start, velocity = 10 * torch.randn(tracks, 3, 1), torch.randn(tracks, 3, 1)
    times = dt * torch.arange(1, frames + 1).view(-1, 1, 1, 1)
    spread = 0.1 * (torch.eye(3) + 0.2 * torch.randn(tracks, 3, 3))
    seen = (start + times * velocity + spread @ torch.randn(frames, tracks, 3, 1)).to(device)
    r = (spread @ spread.mT).to(device)
    f = (torch.eye(6) + dt * torch.ones(3).diag(3)).to(device)
    eye = torch.eye(6, device=device)
    h, q = eye[:3], 0.01 * eye
    first = pad(start, (0, 0, 0, 3)).to(device)

    def step() -> Sequence[Tensor]:
        x, p = first, eye.repeat(tracks, 1, 1)
        for z in seen:
            x, p = f @ x, f @ p @ f.T + q
            hp = h @ p
            gain = torch.cholesky_solve(hp, torch.linalg.cholesky(hp @ h.T + r)).mT
            x = x + gain @ (z - h @ x)
            kept = eye - gain @ h
            p = kept @ p @ kept.mT + gain @ r @ gain.mT
        return x, p

    return step


def operational_space(arms: int, device: str) -> Step:
    """Torques that move each hand to its goal, and hold a posture in the null space."""
    links = 0.3 * torch.randn(arms, 7, 7)
    mass = (links @ links.mT + 0.5 * torch.eye(7)).to(device)
    jacobian = (torch.eye(6, 7) + 0.12 * torch.randn(arms, 6, 7)).to(device)
    pose_error = torch.randn(arms, 6, 1).to(device)
    posture_error, speed = (torch.randn(arms, 7, 1).to(device) for _ in range(2))
    eye = torch.eye(7, device=device)

    def step() -> Sequence[Tensor]:
        mass_inverse = torch.linalg.inv(mass)
        hand_mass = torch.linalg.inv(jacobian @ mass_inverse @ jacobian.mT)
        torque = jacobian.mT @ hand_mass @ (150 * pose_error - 25 * jacobian @ speed)
        null_space = eye - jacobian.mT @ (hand_mass @ jacobian @ mass_inverse)
        return [torque + null_space @ (mass @ (10 * posture_error - 6 * speed))]

    return step


def generalised_icp(count: int, device: str) -> Step:
    """Five steps of Gauss-Newton that align two scans of an ellipsoid, with given matches."""
    from scipy.spatial import KDTree

    cloud = normalize(torch.randn(count, 3)) * torch.tensor([3, 2, 1])
    nearest = torch.from_numpy(KDTree(cloud.numpy()).query(cloud.numpy(), k=10)[1]).to(device)
    motion = torch.linalg.matrix_exp(_twist_matrix(0.1 * torch.randn(6)))
    moved = cloud @ motion[:3, :3].T + motion[:3, 3]
    source, target = ((x + 1e-3 * torch.randn(count, 3)).to(device) for x in (cloud, moved))
    flat, eye = torch.tensor([1e-3, 1, 1], device=device), torch.eye(3, device=device)

    def discs(points: Tensor) -> Tensor:
        patches = points[nearest]
        centred = patches - patches.mean(1, keepdim=True)
        axes = torch.linalg.eigh(centred.mT @ centred).eigenvectors
        return axes * flat @ axes.mT

    def step() -> Sequence[Tensor]:
        of_source, of_target = discs(source), discs(target)
        pose = torch.eye(4, device=device)
        for _ in range(5):
            rotation = pose[:3, :3]
            placed = source @ rotation.T + pose[:3, 3]
            weight = torch.linalg.inv(of_target + rotation @ of_source @ rotation.T)
            jacobian = torch.cat([-_cross_matrix(placed), eye.expand(count, 3, 3)], 2)
            weighted = jacobian.mT @ weight
            slope = (weighted @ (target - placed)[..., None]).sum(0)
            twist = torch.linalg.solve((weighted @ jacobian).sum(0), slope)
            pose = torch.linalg.matrix_exp(_twist_matrix(twist[:, 0])) @ pose
        return [pose]

    return step


def forward_kinematics(arms: int, device: str) -> Step:
    """The product of exponentials for seven joints, and the gradient of the hand's error."""
    axes, points = normalize(torch.randn(7, 3)), 0.3 * torch.randn(7, 3)
    screws = _twist_matrix(torch.cat([axes, torch.linalg.cross(points, axes)], 1)).to(device)
    angles = torch.empty(arms, 7).uniform_(-2, 2).to(device).requires_grad_()
    goal = torch.randn(arms, 3).to(device)

    def step() -> Sequence[Tensor]:
        hand, *joints = torch.linalg.matrix_exp(angles[..., None, None] * screws).unbind(1)
        for joint in joints:
            hand = hand @ joint
        loss = (hand[:, :3, 3] - goal).square().sum()
        return hand, *torch.autograd.grad(loss, angles)

    return step
