"""Refusing the skorch callbacks that have no meaning in this training."""

from collections.abc import Iterable

from skorch import callbacks as stock

_NO_ROWS = "training sees compressed data, not rows to score. Score the fit afterwards"
_NEVER = {
    stock.BatchScoring: _NO_ROWS,
    stock.EpochScoring: _NO_ROWS,
    stock.ParamMapper: "all layers of all members are one tensor, which has no parts to name",
    stock.LoadInitState: "each member is anchored to its own start",
    stock.InputShapeSetter: "the network's input is the redshift grid",
}
_WITH_GRADIENTS_ONLY = stock.GradientNormClipping, stock.LRScheduler


def require_meaningful(callbacks: Iterable[object], has_optimizer: bool, validates: bool) -> None:
    """Name any callback that would crash, or silently do nothing."""
    for entry in callbacks:
        callback = entry[1] if isinstance(entry, tuple | list) else entry
        kind = callback if isinstance(callback, type) else type(callback)
        if not issubclass(kind, stock.Callback):
            raise TypeError(f"callbacks must be a list of skorch callbacks, not hold {entry!r}.")
        reason = next((why for base, why in _NEVER.items() if issubclass(kind, base)), None)
        if issubclass(kind, _WITH_GRADIENTS_ONLY) and not has_optimizer:
            reason = "Gauss-Newton has no learning rate or gradient to alter. Use solver='adam'"
        monitor = getattr(callback, "monitor", None)
        if callback is kind and issubclass(kind, stock.Checkpoint | stock.EarlyStopping):
            monitor = kind().monitor
        if isinstance(monitor, str) and monitor.startswith("valid_") and not validates:
            reason = (
                f"it monitors {monitor!r}, but no rows are held out. Pass "
                f"monitor={monitor.replace('valid', 'train')!r}, or use solver='adam' with a "
                "validation_fraction"
            )
        if reason:
            raise ValueError(f"The callback {kind.__name__} cannot be used here: {reason}.")
