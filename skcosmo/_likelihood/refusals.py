"""Refusing a setup that makes no sense, or whose data cannot answer what it asks."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from .._checks import require_positive, warn
from .._cosmology.parameters import COSMOLOGICAL, GROWTH_INDEX, LOG_DRIFT, REMEDIES, W_BEYOND
from ..datasets import HubbleDiagram
from ..datasets._overlap import is_summary, require_independent
from ..datasets._standard_probes import ParameterProbe
from .degeneracy import Degeneracy
from .setup import Setup
from .terms import Term


def require_sensible(setup: Setup) -> None:
    """Refuse data that count twice, priors that bear on nothing, and empty layers."""
    for a, b in combinations(setup.probes, 2):
        require_independent(a, b)
    for diagram in setup.named.diagrams:
        require_positive(diagram.z, "The redshifts of magnitudes")
    _check_priors(setup)
    if setup.is_early:
        _check_early_mocks(setup)
    if setup.steps:
        _check_steps(setup.steps, setup.named.diagrams)
    if setup.drift and not setup.named.diagrams:
        raise ValueError("A drift in M_B needs a Hubble diagram.")
    if GROWTH_INDEX.name in setup.parameters:
        _check_growth_index(setup)


def _check_priors(setup: Setup) -> None:
    priors, read_by_data = [], set()
    for probe, needs in zip(setup.probes, setup.needs, strict=True):
        if isinstance(probe, ParameterProbe):
            priors += [(probe.name, name) for name in probe.quantity.tolist()]
        else:
            read_by_data |= needs.parameters
    for prior, name in priors:
        if name == W_BEYOND.name and not (setup.is_early and setup.model.has_curve):
            raise ValueError("w_beyond belongs to a free curve that is fitted with the CMB.")
        if name in setup.fixed:
            raise ValueError(
                f"{prior} cannot be used, since {name} is fixed at {setup.fixed[name]:g}. Let it "
                "be fitted, or leave the prior out."
            )
        if name in ("M_B", "r_d", "sigma8") and name in setup.parameters.keys() - read_by_data:
            raise ValueError(f"A prior on {name} {REMEDIES[name]}")


def _check_early_mocks(setup: Setup) -> None:
    pairs = zip(setup.probes, setup.needs, strict=True)
    rulers = [probe for probe, needs in pairs if needs.is_early or "r_d" in needs.parameters]
    horizons = [p.true_sound_horizon for p in rulers if p.true_sound_horizon is not None]
    if horizons and np.ptp(horizons) > 0.02:
        warn(
            f"These mocks have r_d from {min(horizons):.2f} to {max(horizons):.2f} Mpc. To "
            "simulate one universe, pass all probes to make_mock in one list."
        )


def _check_steps(steps: tuple[float, ...], diagrams: list[HubbleDiagram]) -> None:
    if not diagrams:
        raise ValueError("Steps in M_B need a Hubble diagram.")
    if summary := next(filter(is_summary, diagrams), None):
        raise ValueError(
            f"Steps in M_B need single supernovae, but {summary.name} is compressed or binned, "
            "which smooths a step away. Use the full catalogue."
        )
    layers = np.searchsorted(steps, np.concatenate([diagram.z for diagram in diagrams]), "right")
    counts = np.bincount(layers, minlength=len(steps) + 1)
    if not counts.all():
        edges, empty = (0, *steps, np.inf), counts.argmin()
        raise ValueError(f"The bin from z = {edges[empty]:g} to {edges[empty + 1]:g} is empty.")


def _check_growth_index(setup: Setup) -> None:
    if not setup.reads(GROWTH_INDEX.name):
        raise ValueError(f"growth_index {REMEDIES['sigma8']}")
    not_growth = [needs.parameters for needs in setup.needs if "sigma8" not in needs.parameters]
    is_told_apart = {"omega_m", GROWTH_INDEX.name} & set(setup.fixed).union(*not_growth)
    if setup.model.has_curve and not (setup.is_early or is_told_apart):
        raise ValueError(
            "With a free expansion, growth cannot tell its index from Ω_m. Add the CMB or a prior "
            "on omega_m, or fit a parametric model."
        )


def require_enough_data(setup: Setup, degeneracy: Degeneracy, terms: tuple[Term, ...]) -> None:
    """Refuse a fit that leaves undetermined what it was asked to find."""
    if "omega_k" not in setup.fixed and (
        not degeneracy.is_determined("omega_k")
        or (degeneracy.space.curve_names and degeneracy.curve_can_imitate("omega_k"))
    ):
        raise ValueError(
            "These data do not determine the curvature, which shows only in distances against "
            "expansion rates. To fit it, add BAO with both D_M and D_H, or use supernovae together "
            "with chronometers."
        )
    of_model = [p.name for p in setup.model.parameters if p.name not in COSMOLOGICAL]
    if not setup.model.has_curve:
        of_model.append("omega_m")
    for name in [parameter.name for parameter in setup.candle_parameters] + of_model:
        degeneracy.require_parameter(name)
    if not setup.drift:
        return
    # A free expansion must not be able to undo a drift, nor a free drift a model's parameter.
    drift, names = ("log", [LOG_DRIFT.name]) if setup.model.has_curve else ("free", of_model)
    _, drifting = replace(setup, drift=drift).likelihood(degeneracy.space.grid, terms)
    if any(drifting.curve_can_imitate(name) for name in names if name in drifting.space.free):
        raise ValueError(
            "These data cannot tell a drift in M_B from a change in the distances. Add a probe "
            "that holds the expansion by itself, such as BAO or chronometers."
        )
