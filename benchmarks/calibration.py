"""Check the default error bars and tests on mocks.

    python benchmarks/calibration.py [--mocks 400] [--jobs 2] [SECTION ...]

Needs the full catalogues. Each case has its own seed, made from its name.
"""

import argparse
import warnings
import zlib
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from astropy.cosmology import Flatw0waCDM
from common import LCDM, M_B, NAMED, SHAPES, TRUTHS, WITH_BARYONS, Z, enlarged, rough, show
from gaussian_processes import MarginalizedProcess, UsualProcess
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import skcosmo as sk
from skcosmo import datasets
from skcosmo.datasets._mocks import add_noise
from skcosmo.validation import coverage, evolution_test, lcdm_test, phantom_test

ENSEMBLES = {"bootstrap": sk.BootstrapRegressor, "dropout": sk.MCDropoutRegressor}
CHRONOMETERS = datasets.load_chronometers()


def surveys(data):
    """Return a catalogue, every tenth of its rows by redshift, and one a hundred times as large."""
    tenth = data[np.argsort(data.z)[::-10]]
    return {"1×": data, "0.1×": tenth, "100×": enlarged(data, 100 * len(data), 3)}


def seed(*case):
    return zlib.crc32(repr(case).encode())


def span(values, form="{:.0%}"):
    low, high = (form.format(value) for value in (np.min(values), np.max(values)))
    return low if low == high else f"{low.rstrip('%')}–{high}"


def cover(estimator, data, truth, names, z, *case, times=1, **known):
    settings = {
        "n_mocks": times * options.mocks,
        "n_jobs": options.jobs,
        "random_state": seed(*case),
    }
    return coverage(estimator, data, truth, names, z, **settings, **known).table


def repeat(function, arguments, *case):
    """Stack ``function(*arguments, rng)`` over the mocks."""

    def some(seeds):
        with warnings.catch_warnings(action="ignore", category=sk.TensionWarning):
            return [function(*arguments, np.random.default_rng(one)) for one in seeds]

    parts = np.array_split(seed(*case) + np.arange(options.mocks), 8)
    return np.concatenate(Parallel(options.jobs)(delayed(some)(part) for part in parts))


def band_summary(table, form="{:.1f}"):
    rate = table[table["quantity"] == "H"]
    return {
        "68% on m": span(table.loc[table["quantity"] == "m", "coverage_68"]),
        "68% on H": span(rate["coverage_68"]),
        "least 95%": span(table["coverage_95"].min()),
        "RMS of H [%]": ", ".join(map(form.format, (100 * rate["rms"] / rate["truth"])[-3:])),
    }


def magnitude_mock(kind, sn, cc, rng):
    sn, cc = add_noise([sn, cc], rng)
    inference = sk.AbsoluteMagnitudeInference(kind(), cc, random_state=rng)
    inference.fit(sn.X, sn.y, cov=sn.cov)
    pull = (inference.absolute_magnitude_ - M_B) / inference.absolute_magnitude_std_
    try:
        layers = inference.layer_bins()
    except ValueError as refusal:  # a layer that is too poor to bound M_B: all count as misses
        print(refusal)
        return [pull, *[False] * 4]
    return [pull, *((layers["lower"] < M_B) & (layers["upper"] > M_B))]


def exact(truth, *like, **known):
    return [datasets.make_mock(truth, data, noise=False, **known) for data in like]


def supernova_cases():
    sizes = surveys(datasets.fetch_pantheon_plus()).items()
    for (size, data), (name, truth), (method, kind) in product(
        sizes, TRUTHS.items(), ENSEMBLES.items()
    ):
        if size == "1×" or method == "bootstrap":
            yield {"survey": size, "truth": name, "ensemble": method}, data, truth, kind


def bands():
    rows = [
        case | band_summary(cover(kind(), data, truth, ["m", "H"], Z, "bands", case))
        for case, data, truth, kind in supernova_cases()
    ]
    show("Bands on m and H", pd.DataFrame(rows))


def magnitude():
    rows = []
    for case, data, truth, kind in supernova_cases():
        data = datasets.compress(data, 32) if case["survey"] == "100×" else data
        found = repeat(magnitude_mock, (kind, *exact(truth, data, CHRONOMETERS)), "magnitude", case)
        pulls, layers = found[:, 0], found[:, 1:].mean(axis=0)
        rows.append(
            case
            | {
                "pull mean": f"{pulls.mean():+.2f}",
                "pull width": f"{pulls.std():.2f}",
                "68% on layers": span(layers),
            }
        )
    show("M_B", pd.DataFrame(rows))


def integral():
    rows, z = [], np.append(Z, 2)
    for (size, data), (name, truth) in product(
        surveys(datasets.fetch_pantheon_quasars()).items(), TRUTHS.items()
    ):
        if size == "100×":  # the enlarged survey's errors must not include the free zero point
            data = enlarged(datasets.fetch_pantheon_quasars(free_zero_point=False), len(data), 3)
            data = datasets.compress(data, 48)
        row = {"survey": size, "truth": name}
        for method, kind in ENSEMBLES.items():
            if size != "1×" and method == "dropout":
                continue
            found = cover(kind(sk.IofZRegressor(truth.Om0)), data, truth, "I", z, "I", row, method)[
                "coverage_68"
            ]
            rows.append(
                row
                | {
                    "ensemble": method,
                    "68%, z < 0.7": span(found[:4]),
                    "68%, z = 1 to 2": span(found[4:]),
                }
            )
    show("Bands on I", pd.DataFrame(rows))


def joint():
    network = sk.MagnitudeANN(probes=[CHRONOMETERS, datasets.fetch_desi_dr2()])
    names, data, rows = ["H0", "M_B", "r_d", "H", "Om", "q"], datasets.fetch_pantheon_plus(), []
    for (name, truth), (method, kind) in product(NAMED.items(), ENSEMBLES.items()):
        table = cover(kind(network), data, truth, names, Z, "joint", name, method)
        rows.append(
            {
                "truth": name,
                "ensemble": method,
                **table.groupby("quantity", sort=False)["coverage_68"].agg(span),
            }
        )
    for name, truth in NAMED.items():
        table = cover(
            sk.BootstrapRegressor(sk.HubbleRateANN()),
            CHRONOMETERS,
            truth,
            ["H0", "H"],
            Z,
            "rate",
            name,
        )
        rows.append(
            {
                "truth": name,
                "ensemble": "chronometers alone",
                **table.groupby("quantity")["coverage_68"].agg(span),
            }
        )
    show("68% intervals of joint fits", pd.DataFrame(rows).fillna(""))


def extrapolation():
    data, rows = datasets.fetch_pantheon_plus(), []
    for (name, truth), last in product(NAMED.items(), (0.5, 1.0)):
        z = (1 + last) * np.array([1.2, 1.5, 2, 4]) - 1
        table = cover(
            sk.BootstrapRegressor(), data[data.z < last], truth, ["m", "H"], z, "beyond", name, last
        )
        rows.append(
            {
                "data end at": last,
                "truth": name,
                "68%": span(table["coverage_68"]),
                "95%": span(table["coverage_95"]),
            }
        )
    show("Bands on m and H at 1.2 to 4 times the last 1 + z", pd.DataFrame(rows))


def shallow():
    """Check M_B where most chronometers lie beyond the supernovae."""
    plus, rows = datasets.fetch_pantheon_plus(), []
    des = datasets.fetch_des_dovekie()
    for name, data in {
        "DES-Dovekie, to z = 1.1": des,
        "Pantheon+, cut at z = 0.3": plus[plus.z < 0.3],
    }.items():
        inference = sk.AbsoluteMagnitudeInference()
        data = datasets.make_mock(LCDM, data, absolute_magnitude=M_B, noise=False)
        table = cover(inference, data, LCDM, "M_B", Z, "shallow", name)
        rows.append(
            {
                "supernovae": name,
                "pull mean": table["pull_mean"][0],
                "pull width": table["pull_std"][0],
            }
        )
    show("M_B from shallower surveys", pd.DataFrame(rows))


def lcdm_mock(network, data, rng):
    (data,) = add_noise([data], rng)
    return lcdm_test(network, data.X, data.y, cov=data.cov, n_mocks=99, random_state=rng).pvalue


def evolution_mock(sn, cc, rng):
    sn, cc = add_noise([sn, cc], rng)
    inference = sk.AbsoluteMagnitudeInference(None, cc, random_state=rng).fit(
        sn.X, sn.y, cov=sn.cov
    )
    inference.set_params(estimator=FrozenEstimator(inference.estimator_))
    joint = sk.AbsoluteMagnitudeInference(None, cc)
    return [
        evolution_test(
            model, sn.X, sn.y, cov=sn.cov, method=method, steps=steps, n_mocks=999, random_state=rng
        ).pvalue
        for (method, model), steps in product(
            (("bins", inference), ("joint", joint)), (None, "search")
        )
    ]


def significance():
    plus = datasets.fetch_pantheon_plus()
    quasars = datasets.fetch_pantheon_quasars(free_zero_point=False)
    cases = [
        ("Pantheon+", size, data, sk.MagnitudeANN(), "ΛCDM") for size, data in surveys(plus).items()
    ]
    cases += [
        ("with quasars", size, data, sk.IofZRegressor(), "ΛCDM")
        for size, data in surveys(quasars).items()
    ]
    for name in [*NAMED][1:]:
        cases += [
            ("Pantheon+", "1×", plus, sk.MagnitudeANN(), name),
            ("with quasars", "1×", quasars, sk.IofZRegressor(), name),
        ]
    rows = []
    for label, size, data, network, name in cases:
        pvalues = repeat(lcdm_mock, (network, *exact(NAMED[name], data)), "lcdm", label, size, name)
        rows.append(
            {
                "data": label,
                "survey": size,
                "truth": name,
                "rejected": f"{np.mean(pvalues <= 0.05):.1%}",
            }
        )
    show("lcdm_test at the 5% level", pd.DataFrame(rows))

    rows, columns = [], ["bins", "bins, search", "joint", "joint, search"]
    cases = [(size, data, 0) for size, data in surveys(plus).items()] + [("1×", plus, 0.2)]
    for size, data, step in cases:
        truth = exact(
            LCDM, data, CHRONOMETERS, absolute_magnitude=lambda z, s=step: M_B + s * (z < 0.5)
        )
        shares = np.mean(repeat(evolution_mock, truth, "evolution", size, step) <= 0.05, axis=0)
        rows.append(
            {
                "survey": size,
                "step [mag]": step,
                **{k: f"{s:.1%}" for k, s in zip(columns, shares, strict=True)},
            }
        )
    show("evolution_test at the 5% level", pd.DataFrame(rows))


def peers():
    """Compare on the compressed catalogue, where a Gaussian process is quick enough to repeat."""
    data, rows = datasets.load_pantheon_plus_compressed(), []
    methods = {
        "bootstrap": sk.BootstrapRegressor(),
        "raw dropout": sk.MCDropoutRegressor(sk.MagnitudeANN(max_iter=300), refit=False),
        "usual GP": UsualProcess(),
        "best GP": MarginalizedProcess(),
    }
    for (name, truth), (method, model) in product(NAMED.items(), methods.items()):
        table = cover(model, data, truth, ["m", "H"], Z, "peers", name)
        rows.append({"truth": name, "method": method} | band_summary(table))
    show("Beside other methods, on the same mocks", pd.DataFrame(rows))


def sensitivity():
    sn, quasars = datasets.fetch_pantheon_plus(), datasets.fetch_pantheon_quasars()
    probes = [datasets.fetch_desi_dr2(), datasets.load_cmb()]

    def results(chronometers=CHRONOMETERS, random_state=0, width=1, depth=2, **network):
        def ensemble(kind, units, **settings):
            inner = kind(hidden_layer_sizes=(int(units * width),) * depth, **network, **settings)
            return sk.BootstrapRegressor(inner, 1000, random_state=random_state)

        inference = sk.AbsoluteMagnitudeInference(ensemble(sk.MagnitudeANN, 32), chronometers)
        inference.fit(sn.X, sn.y, cov=sn.cov)
        integral = ensemble(sk.IofZRegressor, 20).fit(quasars.X, quasars.y, cov=quasars.cov)
        joint = ensemble(sk.MagnitudeANN, 32, probes=probes).fit(sn.X, sn.y, cov=sn.cov)
        found = {"M_B": (inference.absolute_magnitude_, inference.absolute_magnitude_std_, False)}
        for model, name, z in (
            (inference, "E", [0.5, 1.5]),
            (integral, "I", [1, 2]),
            (joint, "f_DE", [0.5, 2]),
            (joint, "w", [0, 0.3, 1]),
        ):
            curve = model.reconstruct(z, name)
            errors = np.diff(curve.interval(), axis=0)[0] / 2
            columns = zip(z, curve.median, errors, curve.set_by_prior, strict=True)
            found |= {f"{name}({at:g})": numbers for at, *numbers in columns}
        return pd.DataFrame(found, index=["value", "error", "is_marked"]).T

    changes = {
        **{f"seed {value}": {"random_state": value} for value in (1, 2)},
        **{f"width × {value}": {"width": value} for value in (0.5, 4)},
        **{f"{value} hidden layers": {"depth": value} for value in (1, 4)},
        **{f"prior_scale {value}": {"prior_scale": value} for value in (0.5, 2)},
        "chronometers without systematics": {
            "chronometers": datasets.load_chronometers(systematics=False)
        },
        "systematics on all chronometers": {
            "chronometers": datasets.load_chronometers(systematics="all")
        },
    }
    usual = results()
    rows = {"default": [f"{v:.3f} ± {e:.3f}" + " *" * bool(m) for v, e, m in usual.to_numpy()]}
    for name, change in changes.items():
        changed = results(**change)
        rows[name] = ((changed["value"] - usual["value"]) / usual["error"]).map("{:+.2f}σ".format)
        if name in ("prior_scale 2", "systematics on all chronometers"):
            rows[f"{name}: the errors"] = (changed["error"] / usual["error"]).map("× {:.2f}".format)
    table = pd.DataFrame(rows, index=usual.index).T.reset_index(names="change")
    show("Shifts of the real-data results", table)


def releases():
    rows, network = [], sk.MagnitudeANN(probes=[datasets.fetch_desi_dr2()])
    for fetch in (datasets.fetch_pantheon_plus, datasets.fetch_des_dovekie, datasets.fetch_union3):
        data = fetch()
        test = partial(
            lcdm_test, network, data.X, data.y, cov=data.cov, n_mocks=4999, n_jobs=options.jobs
        )
        gains, pvalues = np.transpose(
            [(r.statistic, r.pvalue) for r in (test(random_state=s) for s in range(5))]
        )
        rows.append(
            {
                "DESI DR2 with": data.name,
                "gain in χ²": span(gains, "{:.1f}"),
                "median p": f"{np.median(pvalues):.3f}",
                "p over 5 seeds": span(pvalues, "{:.3f}"),
            }
        )
    show("lcdm_test on real joint fits", pd.DataFrame(rows))


def with_cmb():
    """Return the data of the DESI analysis, and the estimators that fit them."""
    probes = [datasets.fetch_desi_dr2(), datasets.load_cmb()]
    networks = {kind.__name__: kind(probes=probes) for kind in (sk.IofZRegressor, sk.MagnitudeANN)}
    return datasets.load_pantheon_plus_compressed(), networks


def smooth_universes():
    (data, networks), rows = with_cmb(), []
    for (method, network), has_cmb in product(networks.items(), (True, False)):
        for name, truth in (WITH_BARYONS if has_cmb else NAMED).items():
            model = clone(network).set_params(probes=network.probes[: 1 + has_cmb])
            if method == "IofZRegressor" and not has_cmb:
                model.set_params(omega_m=truth.Om0)
            parameters = ["H0", "omega_m", "r_d", "M_B"] if has_cmb else ["H0_r_d"]
            names = [*parameters, "m", "H", "q", "f_DE", "w"]
            case = ("smooth", method, has_cmb, name)
            table = cover(sk.BootstrapRegressor(model), data, truth, names, Z, *case)
            kinds = table["quantity"].where(~table["quantity"].isin(parameters), "parameters")
            rows.append(
                {
                    "estimator": method,
                    "CMB": "yes" if has_cmb else "no",
                    "truth": name,
                    **table.groupby(kinds, sort=False)["coverage_68"].agg(span),
                    "least 95%": span(table["coverage_95"].min()),
                    "RMS of H [%]": band_summary(table, "{:.2f}")["RMS of H [%]"],
                }
            )
    show("68% intervals with DESI", pd.DataFrame(rows))


def distant():
    """Check surveys that lie wholly above z = 1, and so reach H₀ only through the prior."""
    z, rows = [1.1, 1.4, 1.75, 1.9], []
    supernovae = datasets.make_hubble_diagram(LCDM, np.linspace(1, 2.5, 300), 0.15, noise=False)
    cases = {
        "300 supernovae to z = 2.5": (sk.MagnitudeANN(), supernovae, "m"),
        "chronometers": (sk.HubbleRateANN(), CHRONOMETERS[CHRONOMETERS.z > 1], "H0"),
    }
    for (survey, (network, data, first)), (name, truth) in product(cases.items(), NAMED.items()):
        model, names = sk.BootstrapRegressor(network), [first, "H", "E", "q"]
        shares = cover(model, data, truth, names, z, "distant", survey, name).groupby("quantity")
        rows.append({"survey": survey, "truth": name, **shares["coverage_68"].agg(span)})
    show("68% intervals of surveys above z = 1", pd.DataFrame(rows).fillna(""))


def rough_universes(network=sk.MagnitudeANN):
    """Check the 95% bands wherever a tenth or more of the mocks leave them unhatched."""
    sn, desi, rows = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2(), []
    z = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.4, 1.6, 1.8, 2, 2.2])
    names = ["E", "q", "f_DE"]
    for (name, shape), cmb in product(SHAPES.items(), ([], [datasets.load_cmb()])):
        model = sk.BootstrapRegressor(network(probes=[desi, *cmb]))
        table = cover(model, sn, rough(shape), names, z, "rough", name, len(cmb))
        clear = table[table["set_by_prior"] <= 0.9].groupby("quantity", sort=False)
        rate = table[(table["quantity"] == "E") & (table["z"] <= 1)]
        rows.append(
            {
                "dark energy": name,
                "CMB": "yes" if cmb else "no",
                **clear["unhatched_95"].min().map(span).reindex(names, fill_value="hatched"),
                "E hatched, z ≤ 1": span(rate["set_by_prior"].max()),
                "E, hatched too": span(table.loc[table["quantity"] == "E", "coverage_95"].min()),
            }
        )
    show(f"The least coverage of unhatched 95% bands: {network.__name__}", pd.DataFrame(rows))


def rough_integrals():
    rough_universes(sk.IofZRegressor)


def cmb_mock(network, probes, rng):
    network = clone(network).set_params(probes=add_noise(probes, rng))
    options = {"n_mocks": 59, "random_state": rng}
    return [test(network, None, None, **options).pvalue for test in (lcdm_test, phantom_test)]


def cmb_tests():
    (data, networks), rows = with_cmb(), []
    for (method, network), (name, truth) in product(networks.items(), WITH_BARYONS.items()):
        probes = datasets.make_mock(truth, [data, *network.probes], noise=False)
        shares = np.mean(repeat(cmb_mock, (network, probes), "cmb", method, name) <= 0.05, axis=0)
        rejected = {"lcdm_test": f"{shares[0]:.1%}", "phantom_test": f"{shares[1]:.1%}"}
        rows.append({"estimator": method, "truth": name, **rejected})
    show("Rejected at the 5% level, with the CMB", pd.DataFrame(rows))


DRIFTS = {
    "0.15 ln(1 + z)": lambda z: M_B + 0.15 * np.log1p(z),
    "−0.3 z/(1 + z)": lambda z: M_B - 0.3 * z / (1 + z),
    "0.2 [1 − exp(−2z)]": lambda z: M_B + 0.2 * (1 - np.exp(-2 * z)),
    "0.1 tanh[(z − 0.6)/0.3]": lambda z: M_B + 0.1 * np.tanh((z - 0.6) / 0.3),
}


def drift():
    sn, desi, rows = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2(), []
    cases = [([desi, CHRONOMETERS], name) for name in DRIFTS] + [([CHRONOMETERS], [*DRIFTS][1])]
    for probes, name in cases:
        model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=probes, magnitude_drift="free"))
        case = {"with": ", ".join(probe.name for probe in probes), "drift [mag]": name}
        names, true = ["delta_M_B", "M_B", "H"], {"absolute_magnitude": DRIFTS[name]}
        table = cover(model, sn, LCDM, names, Z, "drift", case, **true)
        shares = table.groupby("quantity", sort=False)["coverage_68"].agg(span)
        rows.append(case | dict(shares) | {"least 95%": span(table["coverage_95"].min())})
    show("68% intervals with a free drift", pd.DataFrame(rows))


def drift_mock(form, probes, rng):
    model = sk.MagnitudeANN(probes=add_noise(probes, rng), magnitude_drift=form)
    return evolution_test(model, None, None, n_mocks=59, random_state=rng).pvalue


def drift_test():
    sn, desi, rows = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2(), []
    last = [*DRIFTS][-1]
    for form, other, name, size in (
        ("free", desi, "ΛCDM", "none"),
        ("free", CHRONOMETERS, "CPL (−0.75, −0.86)", "none"),
        ("log", desi, "CPL (−1.5, 0.5)", "none"),
        ("free", desi, "ΛCDM", last),
    ):
        probes = exact(NAMED[name], sn, other, absolute_magnitude=DRIFTS.get(size))
        pvalues = repeat(drift_mock, (form, probes), "drift test", form, name, size)
        rows.append([form, other.name, name, size, f"{np.mean(pvalues <= 0.05):.1%}"])
    columns = ["form", "with", "truth", "drift [mag]", "rejected"]
    show("The drift test at the 5% level", pd.DataFrame(rows, columns=columns))


def further_probes():
    sn, desi = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()
    sdss, cmb, rows = datasets.fetch_sdss_dr16(), datasets.load_cmb(), []
    quasars = datasets.fetch_quasar_fluxes(drift=True)
    relation = {"slope": 0.56, "intercept": 26.58, "drift": 0.7, "scatter": 0.22}
    bursts = datasets.make_hubble_diagram(LCDM, np.linspace(0.5, 4, 30), 0.3, absolute_magnitude=0)
    bursts = replace(bursts, name="30 bursts")
    few = replace(bursts[::3], name="10 bursts").with_fitted_scatter()
    network, lcdm, growth = sk.MagnitudeANN, sk.ParametricRegressor, {"sigma8": 0.8}
    for estimator, truth, names in (
        (network(probes=[sn, desi, quasars]), relation, []),
        (lcdm(probes=[sn, quasars]), relation, ["omega_m"]),
        (lcdm(probes=[sn, bursts.with_fitted_scatter()]), {"scatter": 0.5}, []),
        (lcdm(probes=[sn, few]), {"scatter": 0.5}, []),
        (network(probes=[sn, few]), {"scatter": 0.5}, []),
        (network(probes=[datasets.fetch_pantheon_plus_shoes()]), {}, ["H0", "M_B"]),
        (lcdm(probes=[sdss]), growth, ["omega_m"]),
        (network(probes=[sn, sdss, cmb]), growth, ["fsigma8"]),
        (network(probes=[sn, sdss]), growth, ["omega_m", "fsigma8"]),
    ):
        case = type(estimator).__name__, ", ".join(probe.name for probe in estimator.probes)
        model, names = sk.BootstrapRegressor(estimator), [*truth, *names]
        settings = {"parameters": truth, "times": 1 if rows else 3}
        table = cover(model, None, WITH_BARYONS["ΛCDM"], names, Z[:6], *case, **settings)
        shares = table.groupby("quantity", sort=False)["coverage_68"].agg(span)
        rows.append([*case, ", ".join(f"{name} {share}" for name, share in shares.items())])
    show("Further probes", pd.DataFrame(rows, columns=["estimator", "probes", "68% coverage"]))


def far_tails():
    """Set default calls beside a million plain mocks, and beside the closed form."""
    sn, networks = with_cmb()
    network, rows = networks["MagnitudeANN"], []
    like = [sn, *network.probes]

    def test(estimator, share, like=like, **settings):
        """Test noise-free data, a share of the way from ΛCDM to DESI's w₀w_a."""
        w0, wa = -1 + 0.248 * share, -0.86 * share
        truth = Flatw0waCDM(68.2 - 1.46 * share, 0.302 + 0.017 * share, w0=w0, wa=wa, Ob0=0.049)
        estimator.set_params(probes=datasets.make_mock(truth, like, noise=False))
        return lcdm_test(estimator, None, None, n_jobs=options.jobs, **settings)

    def add_row(name, results, reference):
        pvalues = np.array([result.pvalue for result in results])
        stated = np.mean([result.pvalue_std / result.pvalue for result in results])
        ratios = span(pvalues / reference, "{:.2f}")
        rows.append([name, f"{results[0].sigma:.1f}σ", f"{reference:.3g}", ratios, f"{stated:.0%}"])

    plain = test(network, 1, n_mocks=1_000_000, random_state=0).null_distribution
    for share in (1, 1.2):
        results = [test(network, share, random_state=one) for one in range(1, 11)]
        add_row("free curve", results, np.mean(plain >= results[0].statistic))
    precise = [data.with_errors_scaled(0.1) for data in like[:2]]
    for share in (0.124, 0.148):
        w0wa = sk.ParametricRegressor("w0wa")
        results = [test(w0wa, share, precise, random_state=one) for one in range(1, 11)]
        add_row("w₀w_a, precise data", results, np.exp(-results[0].statistic / 2))
    columns = ["fit", "significance", "reference p", "ours over it, 10 seeds", "stated error"]
    show("Far tails", pd.DataFrame(rows, columns=columns))


def tension_mock(estimator, probes, rng):
    fit = clone(estimator).set_params(probes=add_noise(probes, rng))
    return fit.fit(None, None).fit_report_[["tension", "pvalue"]].to_numpy()


def tension():
    """Count false alarms. In all but the first case the truth is not ΛCDM."""
    sn, desi = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()
    ladder = [datasets.GaussianPrior("r_d", 147, 0.26), datasets.GaussianPrior("M_B", M_B, 0.027)]
    cases = [
        (sk.MagnitudeANN(), "ΛCDM", [sn, desi, CHRONOMETERS]),
        (sk.MagnitudeANN(), "w₀w_a", [sn, desi, *ladder]),
        (sk.IofZRegressor(), "w₀w_a", [sn, desi, datasets.load_cmb()]),
        (sk.ParametricRegressor(), "w₀w_a", [sn, desi]),
    ]
    rows = []
    for estimator, name, like in cases:
        probes = datasets.make_mock(WITH_BARYONS[name], like, noise=False)
        case = type(estimator).__name__, name, ", ".join(probe.name for probe in like)
        tensions, pvalues = repeat(tension_mock, (estimator, probes), "tension", case).T
        shares = [
            ", ".join(f"{share:.1%}" for share in is_alarm.mean(axis=1))
            for is_alarm in (tensions > 1.96, pvalues < 0.05)
        ]
        rows.append([*case, *shares, f"{np.mean(tensions.max(axis=0) > 3):.1%}"])
    columns = ["estimator", "truth", "probes", "tension > 1.96σ", "p < 0.05", "warning"]
    show("Consistent mocks that are flagged", pd.DataFrame(rows, columns=columns))


SECTIONS = (
    bands,
    magnitude,
    integral,
    joint,
    extrapolation,
    shallow,
    significance,
    peers,
    sensitivity,
    releases,
    smooth_universes,
    distant,
    rough_universes,
    rough_integrals,
    cmb_tests,
    far_tails,
    drift,
    drift_test,
    further_probes,
    tension,
)

if __name__ == "__main__":
    by_name = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mocks", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("section", nargs="*", help=", ".join(by_name))
    parser.add_argument("--ensemble", choices=ENSEMBLES, help="where a table has both, only this")
    options = parser.parse_args()
    ENSEMBLES = {name: kind for name, kind in ENSEMBLES.items() if options.ensemble in (name, None)}
    for name in options.section or by_name:
        by_name[name]()
