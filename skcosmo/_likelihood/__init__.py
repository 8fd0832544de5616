"""From probes and a model to χ², its derivatives, and what it determines."""

from .degeneracy import Degeneracy, Undetermined
from .likelihood import Likelihood
from .setup import Setup
from .space import Space
from .universes import Universes
