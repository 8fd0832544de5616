"""Batched networks and their training. Nothing outside this package imports torch or skorch."""

from .adam import train_adam
from .gauss_newton import train_gauss_newton
from .network import ACTIVATIONS, Architecture, Members
from .training import Trained, Training, checked_device

__all__ = [
    "ACTIVATIONS",
    "Architecture",
    "Members",
    "Trained",
    "Training",
    "checked_device",
    "train_adam",
    "train_gauss_newton",
]
