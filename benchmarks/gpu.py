"""Time lcdm_test on a GPU, beside two cores of the same machine.

    taskset -c 0,1 python benchmarks/gpu.py

Times are medians of three calls, after one that wakes the device.
"""

import time

import numpy as np
import pandas as pd
import torch
from common import show
from desi_jobs import probes

import skcosmo as sk
from skcosmo.validation import lcdm_test

MODELS = {
    "Pantheon+, `MagnitudeANN`": sk.MagnitudeANN(probes=probes()[:1]),
    "with DESI and the CMB, `IofZRegressor`": sk.IofZRegressor(probes=probes()),
    "the same, w₀w_a": sk.ParametricRegressor("w0wa", probes=probes()),
}


def timed(model, n_mocks):
    """Return the seconds that a test takes, and its result."""
    lcdm_test(model, None, None, random_state=0)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = lcdm_test(model, None, None, n_mocks=n_mocks, random_state=0)
        times.append(time.perf_counter() - start)
    return np.median(times), result


if __name__ == "__main__":
    rows = []
    for name, model in MODELS.items():
        for n_mocks in (999, 10**4, 10**5):
            torch.cuda.reset_peak_memory_stats()
            on_cpu, expected = timed(model.set_params(device="cpu"), n_mocks)
            on_gpu, found = timed(model.set_params(device="cuda"), n_mocks)
            rows.append(
                {
                    "data and model": name,
                    "mocks": f"{n_mocks:,}",
                    "two cores [s]": on_cpu,
                    "GPU [s]": on_gpu,
                    "faster by": on_cpu / on_gpu,
                    "GPU memory [GB]": torch.cuda.max_memory_allocated() / 1e9,
                    "p on each": f"{expected.pvalue:.4f}, {found.pvalue:.4f}",
                }
            )
    show(torch.cuda.get_device_name(), pd.DataFrame(rows))
