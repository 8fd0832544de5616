"""Batched networks and their training. Nothing outside this package imports torch or skorch."""

from .adam import Adam
from .gauss_newton import GaussNewton, prior_kernels
from .network import ACTIVATIONS, Architecture, Members, Networks
from .runtime import gpu_memory
from .training import Solver, Trained
