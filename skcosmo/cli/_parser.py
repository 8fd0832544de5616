"""The commands' arguments."""

from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from .. import __version__

#: Each name's loader in ``skcosmo.datasets``.
NAMED_DATA = {
    "pantheon-plus-compressed": "load_pantheon_plus_compressed",
    "pantheon-quasars-compressed": "load_pantheon_quasars_compressed",
    "chronometers": "load_chronometers",
    "chronometers-all-systematics": "load_chronometers",
    "desi-dr2": "fetch_desi_dr2",
    "cmb": "load_cmb",
    "bbn": "load_bbn",
    "pantheon-plus": "fetch_pantheon_plus",
    "pantheon-plus-shoes": "fetch_pantheon_plus_shoes",
    "pantheon": "fetch_pantheon",
    "quasars": "fetch_quasars",
    "quasar-fluxes": "fetch_quasar_fluxes",
    "quasar-fluxes-drift": "fetch_quasar_fluxes",
    "pantheon-quasars": "fetch_pantheon_quasars",
    "des-dovekie": "fetch_des_dovekie",
    "union3": "fetch_union3",
    "desi-dr1": "fetch_desi_dr1",
    "sdss-dr16": "fetch_sdss_dr16",
}
DEFAULT_DATA = {
    "magnitude": ["pantheon-plus-compressed"],
    "dark-energy": ["pantheon-quasars-compressed"],
    "expansion": ["pantheon-plus-compressed", "chronometers"],
}
_SUMMARIES = {
    "magnitude": "the supernovae's absolute magnitude M_B, and whether it is constant",
    "dark-energy": "the dark-energy integral I(z), and whether flat LCDM is enough",
    "expansion": "H(z), Om(z), q(z) and w(z) from any combination of probes",
}
_NAMES = (
    f"Named data: {', '.join(NAMED_DATA)}. The first seven ship with the package; the others are "
    "downloaded once, into $SKCOSMO_DATA or your cache folder."
)


def build_parser() -> ArgumentParser:
    """Describe the three commands."""
    parser = ArgumentParser(
        prog="skcosmo", description="Reconstruct the cosmic expansion with no cosmological model."
    )
    parser.add_argument("--version", action="version", version=f"skcosmo {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    magnitude = _command(commands, "magnitude")
    magnitude.add_argument(
        "--edges",
        nargs="+",
        type=float,
        metavar="Z",
        help="limits of the redshift layers (default: 0 0.5 1 1.5 2, as far as there are data)",
    )
    dark_energy = _command(commands, "dark-energy")
    dark_energy.add_argument(
        "--omega-m",
        nargs="+",
        type=float,
        help="matter densities to scan; the first is the one tested "
        "(default: fitted if the data determine it, and otherwise 0.3 0.2 0.4)",
    )
    expansion = _command(commands, "expansion")
    expansion.add_argument(
        "--omega-m", type=float, help="assume this matter density for w(z), if no probe gives one"
    )
    magnitude.set_defaults(mocks=None)
    dark_energy.set_defaults(draws=None)
    for command in (dark_energy, expansion):
        _joint_options(command)
    for command in (magnitude, expansion):
        command.add_argument("--method", choices=["bootstrap", "dropout"], default="bootstrap")
    for command in (magnitude, dark_energy, expansion):
        _file_options(command, "chronometers", "H(z) in km/s/Mpc")
    return parser


def _joint_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--prior",
        type=_prior,
        action="append",
        default=[],
        metavar="NAME=MEAN,STD",
        help="Gaussian prior on any parameter: H0 (km/s/Mpc), M_B (mag), r_d (Mpc), omega_m and "
        "others, such as r_d=147.1,0.3",
    )
    command.add_argument(
        "--omega-k",
        type=_number_or_fit,
        default=0.0,
        help="curvature: a number or 'fit' (default: 0)",
    )
    command.add_argument(
        "--magnitude-drift", choices=["free", "log"], help="let the candles' M_B change smoothly"
    )
    command.add_argument(
        "--magnitude-steps", nargs="+", type=float, metavar="Z", help="let M_B jump here"
    )
    command.add_argument(
        "--growth-index",
        type=_number_or_fit,
        metavar="GAMMA",
        help="a number or 'fit' (default: general relativity)",
    )
    command.add_argument(
        "--influence",
        nargs="?",
        const="parts",
        choices=["parts", "surveys"],
        help="repeat the test without each probe, BAO redshift and range of supernova redshift; "
        "or without each survey",
    )
    group = _file_options(command, "bao", "BAO: labelled rows, or one column for each distance")
    group.add_argument(
        "--bao-labels", nargs="+", metavar="CODE=LABEL", help="what its codes mean: 4=D_M 5=D_H"
    )
    group.add_argument(
        "--bao-fiducial", type=float, metavar="MPC", help="the r_d that its values are scaled to"
    )


def _command(commands: Any, name: str) -> ArgumentParser:
    summary, default = _SUMMARIES[name], f"(default: {' '.join(DEFAULT_DATA[name])})"
    command = commands.add_parser(name, help=summary, description=f"Find {summary}.", epilog=_NAMES)
    if name == "magnitude":
        command.add_argument(
            "--data", metavar="NAME_OR_FILE", help=f"apparent magnitudes {default}"
        )
    else:
        text = f"one or more data sets; a file is a Hubble diagram {default}"
        command.add_argument(
            "--data", metavar="NAME_OR_FILE", help=text, nargs="+", action="extend"
        )
    command.add_argument("--out", metavar="DIR", help="write figures, tables and summary.json here")
    command.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    command.add_argument("--figure-format", choices=["png", "pdf", "svg"], default="png")
    command.add_argument(
        "--draws",
        type=int,
        default=500,
        help="ensemble size (default: 500, or 100 for each value of a scan)",
    )
    command.add_argument(
        "--mocks",
        type=int,
        default=999,
        help="mocks in each test (default: 999, or 99999 for layers)",
    )
    command.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    group = _reading_options(command.add_argument_group("reading a --data file"), "--")
    group.add_argument(
        "--scatter",
        type=_number_or_fit,
        metavar="MAG",
        help="add this to the errors in quadrature, or 'fit' it",
    )
    group.add_argument(
        "--z-min", type=float, metavar="Z", help="drop rows below this (default: 0.01)"
    )
    return command


def _file_options(command: ArgumentParser, name: str, contents: str) -> Any:
    group = command.add_argument_group(f"reading a --{name} file")
    group.add_argument(f"--{name}", metavar="FILE", help=f"your own table of {contents}")
    return _reading_options(group, f"--{name}-")


def _reading_options(group: Any, prefix: str) -> Any:
    group.add_argument(f"{prefix}cov", metavar="FILE", help="its covariance matrix")
    group.add_argument(f"{prefix}cov-kind", choices=["total", "systematics", "inverse"])
    group.add_argument(
        f"{prefix}error-scale", type=float, metavar="FACTOR", help="multiply its errors by this"
    )
    for role, more in {"redshift": "", "value": "", "error": "; several add in quadrature"}.items():
        group.add_argument(
            f"{prefix}{role}-column",
            type=_column,
            nargs="+" if role == "error" else None,
            metavar="COLUMN",
            help=f"a name, or a position from 1{more}",
        )
    return group


def _column(text: str) -> str | int:
    return int(text) - 1 if text.isdecimal() else text


def _number_or_fit(text: str) -> str | float:
    return text if text == "fit" else float(text)


def _prior(text: str) -> tuple[str, float, float]:
    try:
        name, numbers = text.split("=")
        mean, std = map(float, numbers.split(","))
    except ValueError:
        raise ArgumentTypeError(f"expected NAME=MEAN,STD such as H0=73,1, not {text!r}") from None
    return name.strip(), mean, std
