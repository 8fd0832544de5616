"""Other tools and the papers' recipes, each as its users would run it.

Each returns the magnitudes at ``z``, and the factor that scales its time to a whole run.
"""

from itertools import pairwise

import numpy as np
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from skcosmo._hubble_law import C_LIGHT, hubble_law


def _remainder(data):
    remainder = data.y - hubble_law(data.z)
    return remainder - remainder.mean(), remainder.mean()


def scikit_learn(data, z):
    """An optimised RBF on m minus the Hubble law, with diagonal errors and no derivative."""
    remainder, level = _remainder(data)
    process = GaussianProcessRegressor(ConstantKernel() * RBF(), alpha=data.cov.errors**2)
    mean, _ = process.fit(np.log1p(data.X), remainder).predict(np.log1p(z)[:, None], True)
    return mean + level + hubble_law(z), 1


def gp6(data, z):
    """Value and derivative with the full covariance, and hyperparameters fixed in advance."""
    from gp6.gp6 import GP

    remainder, level = _remainder(data)
    process, arguments = GP("rbf", 1.0, 1.0), (np.log1p(data.z), remainder, np.asarray(data.cov))
    process.predict_d1F(*arguments, np.log1p(z))
    return process.predict(*arguments, np.log1p(z))["Y"] + level + hubble_law(z), 1


def refann(data, z, share):
    """Its defaults, for a share of its 30,000 iterations."""
    import refann

    network = refann.ANN(np.column_stack([data.z, data.y, data.cov.errors]))
    network.iteration, network.print_info = round(share * network.iteration), False
    network.train()
    return network.predict(xpoint=z)[:, 1], 1 / share


def paper_2(data, z, share):
    """Two ELU layers of 128 with dropout, 30,000 Adam steps on 32 rows, and 500 passes."""
    torch.manual_seed(0)
    torch.set_num_threads(1)  # faster than two, at this size
    nn, rng, cov = torch.nn, np.random.default_rng(0), torch.tensor(np.asarray(data.cov)).float()
    network = nn.Sequential(
        *(nn.Linear(1, 128), nn.ELU(), nn.Dropout(0.1)),
        *(nn.Linear(128, 128), nn.ELU(), nn.Dropout(0.1)),
        nn.Linear(128, 1),
    )
    X, y = torch.tensor(data.X).float(), torch.tensor(data.y - data.y.mean()).float()
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(round(share * 30_000)):
        rows = torch.tensor(rng.choice(len(y), 32, replace=False))
        residuals = y[rows] - network(X[rows])[:, 0]
        optimizer.zero_grad()
        (residuals @ torch.linalg.solve(cov[rows][:, rows], residuals)).backward()
        optimizer.step()
    at = torch.tensor(z).float()[None, :, None].repeat(500, 1, 1).requires_grad_()
    passes = network(at)
    torch.autograd.grad(passes.sum(), at)
    return passes.mean(0)[:, 0].detach().numpy() + data.y.mean(), 1 / share


def paper_1(data, z, steps=3):
    """Five tanh layers of 20, evaluated 15,000 times for each object of a batch of 100."""
    sizes = [1, *[20] * 5, 1]
    layers = [torch.nn.Linear(*pair, bias=False) for pair in pairwise(sizes)]
    network = torch.nn.Sequential(*[m for layer in layers for m in (layer, torch.nn.Tanh())][:-1])
    optimizer, share = torch.optim.Adamax(network.parameters(), 4e-5), torch.linspace(0, 1, 15_000)

    def modulus(at):
        path = at[:, None] * share
        squared = 0.3 * (1 + path) ** 3 + 0.7 * torch.exp(3 * network(path[..., None])[..., 0])
        return 5 * torch.log10((1 + at) * C_LIGHT / 70 * torch.trapezoid(squared**-0.5, path)) + 25

    columns = torch.tensor(np.array([data.z, data.y, data.cov.errors])).float()
    for _ in range(steps):
        at, y, error = columns[:, torch.randperm(len(data))[:100]]
        optimizer.zero_grad()
        (((y - modulus(at)) / error) ** 2).sum().backward()
        optimizer.step()
    whole = 3 * 80 * 600 * np.ceil(0.85 * len(data) / 100)
    return np.full(len(z), np.nan), whole / steps
