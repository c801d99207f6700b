"""Training steps of networks and Gaussian processes whose losses are likelihoods."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet, NegativeBinomial, StudentT, kl_divergence
from torch.nn.functional import one_hot, softplus

from . import Step, descend


def single_cell(cells: int, device: str) -> Step:
    """scVI's decoder from ten latent values to 2,000 genes, each with its own dispersion."""
    genes, eps = 2_000, 1e-8
    expression = torch.exp(1.5 * torch.randn(genes) - 1 + 0.3 * torch.randn(cells, 1))
    counts = NegativeBinomial(2, logits=(expression / 2).log()).sample().to(device)
    library = counts.sum(1, keepdim=True)
    latent = torch.randn(cells, 10).to(device).requires_grad_()
    hidden = nn.Linear(10, 128), nn.BatchNorm1d(128), nn.ReLU()
    decoder = nn.Sequential(*hidden, nn.Linear(128, genes), nn.Softmax(-1)).to(device)
    log_theta = torch.randn(genes).to(device).requires_grad_()
    parameters = [latent, log_theta, *decoder.parameters()]

    def step() -> Sequence[Tensor]:
        mean, theta = library * decoder(latent), log_theta.exp()
        log_total = torch.log(theta + mean + eps)
        likelihood = (
            theta * (torch.log(theta + eps) - log_total)
            + counts * (torch.log(mean + eps) - log_total)
            + torch.lgamma(counts + theta)
            - torch.lgamma(theta)
            - torch.lgamma(counts + 1)
        ).sum(1)
        of_latent, of_theta, *_, of_bias = torch.autograd.grad(-likelihood.mean(), parameters)
        return likelihood, of_latent, of_theta, of_bias

    return step


def evidential(images: int, device: str) -> Step:
    """The expected cross-entropy under a Dirichlet, and a penalty on evidence for wrong classes."""
    from sklearn.datasets import load_digits

    pixels, labels = (torch.from_numpy(x[:images]) for x in load_digits(return_X_y=True))
    x, y = (pixels.float() / 16).to(device), one_hot(labels, 10).float().to(device)
    network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)).to(device)
    uniform = Dirichlet(torch.ones(10, device=device))

    def loss() -> Tensor:
        alpha = softplus(network(x)) + 1
        risk = (y * (alpha.sum(1, keepdim=True).digamma() - alpha.digamma())).sum(1)
        return (risk + 0.5 * kl_divergence(Dirichlet(y + (1 - y) * alpha), uniform)).mean()

    return descend(loss, network.parameters(), rate=1e-3)


def forecast(series: int, device: str) -> Step:
    """DeepAR's head and loss, on a recurrent network's 40 outputs for each of 192 hours."""
    hours = 192
    level = torch.randn(series, 1).exp()
    daily = 1 + 0.5 * torch.sin(torch.arange(hours) * torch.pi / 12)
    demand = (level * (daily + 0.1 * StudentT(4).sample((series, hours)))).to(device)
    observed = (torch.rand(series, hours) > 0.05).float().to(device)
    states = torch.randn(series, hours, 40).tanh().to(device).requires_grad_()
    head = nn.Linear(40, 3).to(device)

    def step() -> Sequence[Tensor]:
        unit = demand.abs().mean(1, keepdim=True)
        df, centre, spread = head(states).unbind(-1)
        prediction = StudentT(2 + softplus(df), unit * centre, unit * softplus(spread))
        loss = -(observed * prediction.log_prob(demand)).sum() / observed.sum()
        return loss, *torch.autograd.grad(loss, [states, *head.parameters()])

    return step


def gp_classifier(rows: int, device: str) -> Step:
    """A sparse variational GP with 128 inducing points, on a minibatch with eight features."""
    import gpytorch
    from gpytorch.variational import CholeskyVariationalDistribution, VariationalStrategy

    class Classifier(gpytorch.models.ApproximateGP):
        def __init__(self, inducing: Tensor) -> None:
            posterior = CholeskyVariationalDistribution(len(inducing))
            super().__init__(VariationalStrategy(self, inducing, posterior))
            self.mean = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

        def forward(self, x: Tensor) -> gpytorch.distributions.MultivariateNormal:
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    features = torch.rand(rows, 8)
    labels = torch.sin(3 * features @ torch.randn(8)) + 0.3 * torch.randn(rows) > 0
    x, y = features.to(device), labels.float().to(device)
    model = Classifier(torch.rand(128, 8))
    strategy = model.variational_strategy  # as in mid-training: at first the kernel has no gradient
    strategy.variational_params_initialized.fill_(1)
    nn.init.normal_(next(model.variational_parameters()))
    model.to(device)
    likelihood = gpytorch.likelihoods.BernoulliLikelihood().to(device)
    elbo = gpytorch.mlls.VariationalELBO(likelihood, model, num_data=16 * rows)
    solving = torch.float64 if device == "cpu" else torch.float32  # CANN has no float64 product

    def loss() -> Tensor:
        with gpytorch.settings.linalg_dtypes(solving):
            return -elbo(model(x), y)

    return descend(loss, model.parameters(), rate=0.01)
