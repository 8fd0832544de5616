"""Running a numpy formula for one universe on many at once, with its derivatives.

A formula is written for plain arrays. Given a :class:`Batch` in place of one, it is evaluated for
all members of an ensemble, and the chain rule runs beside it (forward-mode differentiation).
A formula that needs plain numbers, for an ``if`` or for scipy's integrators, is run once per member
instead, with finite differences: the same result, only slower.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._arrays import consecutive
from ._checks import Array

#: A number, an array or a Batch.
type Operand = Any
#: A formula's arguments. An array has one row per member; a float is the same for all.
type Inputs = Mapping[str, Array | float]
#: Each parameter's value by name, as a formula gets them.
type Values = Mapping[str, Operand]
type Formula = Callable[[Values], Operand]


#: Stands for a derivative of 1, and saves a pass over the slopes.
_ONE = True


def _mask(condition: Array) -> Array | bool:
    return _ONE if condition.all() else condition


#: For each function: its derivative by each argument, from its result and its arguments.
_DERIVATIVES: dict[np.ufunc, tuple[Callable[..., Operand], ...]] = {
    np.add: (lambda *_: _ONE, lambda *_: _ONE),
    np.subtract: (lambda *_: _ONE, lambda *_: -1),
    np.negative: (lambda *_: -1,),
    np.multiply: (lambda _, __, b: b, lambda _, a, __: a),
    np.divide: (lambda _, __, b: 1 / b, lambda result, _, b: -result / b),
    np.power: (
        lambda _, a, b: b * a ** (b - 1.0),
        lambda result, a, _: result * np.log(np.where(a == 0, 1, a)),
    ),
    np.sqrt: (lambda result, _: 0.5 / result,),
    np.exp: (lambda result, _: result,),
    np.log: (lambda _, a: 1 / a,),
    np.log10: (lambda _, a: 1 / (a * np.log(10)),),
    np.absolute: (lambda _, a: np.sign(a),),
    np.maximum: (lambda _, a, b: _mask(a >= b), lambda _, a, b: a < b),
    np.minimum: (lambda _, a, b: _mask(a <= b), lambda _, a, b: a > b),
}
#: The relative step of central differences, which are then good to about 1e-10.
_STEP = 1e-5


class Batch(NDArrayOperatorsMixin):
    """What a formula takes for one array, but holds it for B members, with T derivatives.

    The members' axes come last, so that indexing and broadcasting work as for the plain array.

    Attributes
    ----------
    values : ndarray of shape (*shape, 1, B)
    slopes : ndarray that broadcasts to (*shape, T, B), or None if they are all zero
    """

    def __init__(
        self, values: Array, slopes: Array | None, is_view: bool = False, factor: Operand = _ONE
    ) -> None:
        self.values, self._slopes, self._factor, self._is_view = values, slopes, factor, is_view

    @property
    def slopes(self) -> Array | None:
        # A chain of functions of one Batch multiplies only their factors, T times fewer numbers.
        if self._factor is not _ONE:
            self._slopes, self._factor = self._factor * self._slopes, _ONE
        return self._slopes

    def _chained(self, result: Array, derivative: Operand) -> Batch:
        """Return a function of this Batch, given its values and its derivative."""
        return Batch(result, self._slopes, factor=_product(derivative, self._factor))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-2]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: object, **__: object) -> Array:
        raise TypeError("A Batch is no single array.")

    def __bool__(self) -> bool:
        raise TypeError("A Batch has no single truth value.")

    def _linear(self, function: Callable[[Array], Array], is_view: bool = False) -> Batch:
        """Apply a linear map of the visible axes, which acts on the slopes alike."""
        if self.slopes is None:
            return Batch(function(self.values), None, is_view)
        slopes = _broadcast(self.slopes, self.shape + self.slopes.shape[-2:])
        return Batch(function(self.values), function(slopes), is_view)

    def __getitem__(self, key: Any) -> Batch:
        # An index too many would reach the members' axes, but then is one too many for numpy too.
        key = (*(key if isinstance(key, tuple) else (key,)), slice(None), slice(None))
        return self._linear(lambda array: array[key], is_view=True)

    def reshape(self, *shape: Any) -> Batch:
        visible = np.empty(self.shape).reshape(*shape).shape
        return self._linear(lambda array: array.reshape(visible + array.shape[-2:]), is_view=True)

    def sum(self, axis: int | None = None) -> Batch:
        axes = range(self.ndim) if axis is None else [normalize_axis_index(axis, self.ndim)]
        return self._linear(lambda array: array.sum(axis=tuple(axes)))

    def mean(self, axis: int | None = None) -> Batch:
        return self.sum(axis) / (np.prod(self.shape) if axis is None else self.shape[axis])

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Operand, **options: Any
    ) -> Any:
        # `a += b` makes a new Batch, which is right unless a is part of another array.
        target = options.pop("out", [None])[0]
        in_place = target is self and target is inputs[0] and not self._is_view
        if method != "__call__" or options or ufunc.nout != 1 or not (target is None or in_place):
            return NotImplemented
        if ufunc is np.matmul:
            return _matmul(*inputs)
        arguments = [_values(operand) for operand in inputs]
        result, total = ufunc(*arguments), None
        for position, operand in enumerate(inputs):
            if isinstance(operand, Batch) and operand._slopes is not None and result.dtype != bool:
                share = operand._chained(result, _derivative(ufunc, position, result, arguments))
                total = share if total is None else Batch(result, _slopes(total) + _slopes(share))
        return Batch(result, None) if total is None else total

    def __array_function__(self, function: Any, _: object, arguments: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](*arguments, **options)


def _product(first: Operand, second: Operand) -> Operand:
    if first is _ONE:
        return second
    return first if second is _ONE else first * second


def _values(operand: Operand) -> Operand:
    if isinstance(operand, Batch):
        return operand.values
    return operand if isinstance(operand, float | int) else np.asarray(operand)[..., None, None]


def _slopes(operand: Operand) -> Array:
    slopes = operand.slopes if isinstance(operand, Batch) else None
    return np.zeros((1, 1)) if slopes is None else slopes


def _broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)  # which is slow


def _derivative(ufunc: np.ufunc, position: int, result: Array, arguments: list[Operand]) -> Operand:
    if ufunc in _DERIVATIVES:
        return _DERIVATIVES[ufunc][position](result, *arguments)
    before, argument, after = arguments[:position], arguments[position], arguments[position + 1 :]
    step = _STEP * np.maximum(abs(argument), 1e-3)
    above, below = (ufunc(*before, argument + shift, *after) for shift in (step, -step))
    return (above - below) / (2 * step)


def _matmul(left: Operand, right: Operand) -> Operand:
    """Multiply a vector by a constant matrix on either side, or by another vector."""
    if left.ndim == 1 == right.ndim:
        return (left * right).sum()
    matrix, vector = (np.transpose(right), left) if isinstance(left, Batch) else (left, right)
    if vector.ndim != 1:
        return NotImplemented
    matrix = np.asarray(matrix)

    def multiply(array: Array) -> Array:  # one large product for all members and slopes
        return (matrix @ array.reshape(len(array), -1)).reshape(matrix.shape[:-1] + array.shape[1:])

    return vector._linear(multiply)


def _concatenate(parts: Sequence[Operand], axis: int = 0) -> Batch:
    shapes = [np.shape(part) for part in parts]
    axis = normalize_axis_index(axis, len(shapes[0]))

    def join(arrays: list[Array]) -> Array:
        last = max(array.shape[-2] for array in arrays), max(array.shape[-1] for array in arrays)
        whole = [_broadcast(one, shape + last) for one, shape in zip(arrays, shapes, strict=True)]
        return np.concatenate(whole, axis)

    has_slopes = any(getattr(part, "slopes", None) is not None for part in parts)
    return Batch(
        join([np.atleast_2d(_values(part)) for part in parts]),
        join([*map(_slopes, parts)]) if has_slopes else None,
    )


def _stack(parts: Sequence[Operand], axis: int = 0) -> Batch:
    new_axis = (slice(None),) * normalize_axis_index(axis, np.ndim(parts[0]) + 1) + (None,)
    parts = [part if isinstance(part, Batch) else np.asarray(part) for part in parts]
    return _concatenate([part[new_axis] for part in parts], axis)


def _clip(array: Operand, low: Operand, high: Operand) -> Batch:
    if isinstance(low, float) and isinstance(high, float):
        values = array.values
        if low <= values.min() and values.max() <= high:  # as usual, and then it costs nothing
            return array
    return np.minimum(np.maximum(array, low), high)


def _where(condition: Operand, if_true: Operand, if_false: Operand) -> Batch:
    chosen: Array = _values(condition)
    values: Operand = np.where(chosen, _values(if_true), _values(if_false))
    if all(getattr(part, "slopes", None) is None for part in (if_true, if_false)):
        return Batch(values, None)
    return Batch(values, np.where(chosen, _slopes(if_true), _slopes(if_false)))


_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.clip: _clip,
    np.concatenate: _concatenate,
    np.hstack: lambda parts: _concatenate([np.reshape(p, np.shape(p) or 1) for p in parts], -1),
    np.mean: Batch.mean,
    np.ndim: lambda array: array.ndim,
    np.ones_like: lambda array: np.ones(array.shape),
    np.reshape: Batch.reshape,
    np.shape: lambda array: array.shape,
    np.stack: _stack,
    np.sum: Batch.sum,
    np.where: _where,
    np.zeros_like: lambda array: np.zeros(array.shape),
}


def fixed_point(function: Callable[..., Operand], size: int, *operands: Operand) -> Operand:
    """Solve y = function(y, *operands) for a vector y in which the function is linear."""
    frozen = [Batch(np.atleast_2d(_values(operand)), None) for operand in operands]
    at_zero = function(Batch(np.zeros((size, 1, 1)), np.eye(size)[:, :, None]), *frozen)
    systems = np.eye(size) - np.moveaxis(at_zero.slopes, -1, 0)  # (B, size, size)

    def solved(columns: Array) -> Array:
        return np.moveaxis(np.linalg.solve(systems, np.moveaxis(columns, -1, 0)), 0, -1)

    values = solved(at_zero.values)
    if not any(isinstance(operand, Batch) for operand in operands):
        return values[:, 0, 0]
    slopes = function(Batch(values, None), *operands).slopes
    return Batch(values, None if slopes is None else solved(slopes))


def evaluate(formula: Formula, inputs: Inputs) -> Array:
    """Return the formula's result for each member, with shape (B, *shape)."""
    return linearize(formula, inputs, ())[0]


def linearize(formula: Formula, inputs: Inputs, varied: Sequence[str]) -> tuple[Array, Array]:
    """Return the result (B, *shape), and its derivatives (B, *shape, T) by the varied inputs.

    The T derivatives are by each number of each varied input, in order.
    """
    arrays: dict[str, Operand] = {k: v for k, v in inputs.items() if getattr(v, "ndim", 0)}
    n_members = max((len(array) for array in arrays.values()), default=1)
    sizes = [arrays[name][0].size for name in varied]
    # For each varied input, the (size, T) derivatives of its numbers by all varied numbers.
    identity = np.eye(sum(sizes))
    unit_slopes = {name: identity[at] for name, at in zip(varied, consecutive(sizes), strict=True)}
    batches = {}
    for name, array in arrays.items():
        slopes = unit_slopes[name].reshape(*array.shape[1:], -1, 1) if name in varied else None
        batches[name] = Batch((array.T if array.ndim > 1 else array).copy()[..., None, :], slopes)
    with np.errstate(all="ignore"):
        try:
            result = formula({**inputs, **batches})
        except AttributeError, TypeError, ValueError:
            # The formula needs plain numbers. If it has a fault of its own, that shows there.
            result = None
        if result is None:
            on_host = {name: np.asarray(array) for name, array in arrays.items()}
            return _one_at_a_time(formula, {**inputs, **on_host}, varied, n_members)
    shape = np.shape(result)
    values = _broadcast(np.atleast_2d(_values(result)), (*shape, 1, n_members))[..., 0, :]
    slopes = _broadcast(_slopes(result), (*shape, sum(sizes), n_members))
    return np.moveaxis(values, -1, 0), np.moveaxis(slopes, -1, 0)


def _one_at_a_time(
    formula: Formula, inputs: Inputs, varied: Sequence[str], n_members: int
) -> tuple[Array, Array]:
    values, slopes = [], []
    for member in range(n_members):
        point: dict[str, Operand] = {
            name: value[member % len(value)] if isinstance(value, np.ndarray) else value
            for name, value in inputs.items()
        }
        values.append(np.asarray(formula(point), dtype=float))
        columns = []
        for name in varied:
            value = point[name]
            # A curve's node values are logarithms, and so need no scale.
            step = _STEP * (1 if np.ndim(value) else max(abs(value), 1e-2))
            for shift in step * np.eye(np.size(value)).reshape(-1, *np.shape(value)):
                above, below = (formula({**point, name: value + s}) for s in (shift, -shift))
                columns.append((np.asarray(above) - below) / (2 * step))
        slopes.append(np.moveaxis(np.reshape(columns, (len(columns), *values[-1].shape)), 0, -1))
    return np.array(values), np.array(slopes)
