"""The best fit of a model to probes: the one hook for whatever needs many fits."""

from .best_fit import BestFit
from .fits import fit_best
from .priors import NetworkPrior, integral_prior, rate_prior
from .problem import Problem
