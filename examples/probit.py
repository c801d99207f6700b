"""Probit regression by Newton's method, with autograd's derivatives of `logndtr`.

Data: 944 voters in the American National Election Studies of 1996, as statsmodels ships them.
"""

import argparse

import numpy as np
import statsmodels.api as sm
import torch
from torch import Tensor

import ops_multimodal_fusion as omf

REGRESSORS = ["const", "selfLR", "ClinLR", "DoleLR", "PID", "age", "educ", "income"]


def load() -> tuple[Tensor, Tensor]:
    """Each voter's regressors, and their vote: 0 for Clinton, 1 for Dole."""
    table = sm.add_constant(sm.datasets.anes96.load_pandas().data).astype("float32")
    return torch.tensor(table[REGRESSORS].to_numpy()), torch.tensor(table["vote"].to_numpy())


def solve(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum-likelihood coefficients and their standard errors."""
    sign = 2 * y - 1

    def loss(beta: Tensor) -> Tensor:
        return -omf.logndtr(sign * (x * beta).sum(-1)).sum()

    gradient = torch.func.grad(loss)
    # torch.func.hessian uses forward mode, whose zero tangents torch_npu makes on the host.
    hessian = torch.func.jacrev(gradient)

    beta = x.new_zeros(x.shape[1])
    for _ in range(10):  # a test for convergence would make the host wait for the device
        # Unlike torch.linalg.solve, torch.inverse has a kernel in torch_npu.
        covariance = torch.inverse(hessian(beta))
        beta = beta - covariance @ gradient(beta)
    return beta, covariance.diagonal().sqrt()


def reference(x: Tensor, y: Tensor) -> tuple[np.ndarray, np.ndarray]:
    fit = sm.Probit(y.double().numpy(), x.double().numpy()).fit(disp=False)
    return fit.params, fit.bse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    x, y = load()
    beta, error = solve(x.to(device), y.to(device))
    expected_beta, expected_error = reference(x, y)

    print(f"{'':8}{'coefficient':>13}{'statsmodels':>13}{'std. error':>13}{'statsmodels':>13}")
    columns = beta.tolist(), expected_beta, error.tolist(), expected_error
    for name, *row in zip(REGRESSORS, *columns, strict=True):
        print(f"{name:8}" + "".join(f"{value:13.5f}" for value in row))


if __name__ == "__main__":
    main()
