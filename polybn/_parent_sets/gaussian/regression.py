"""Least squares for many parent sets, in each configuration of their discrete members.

Only the inner products of the centred continuous columns matter, so the rows of a *cell* (one configuration) are first
reduced to a triangular factor with the same inner products. Adding a parent then projects it out of all columns
(modified Gram-Schmidt), which leaves every child's residual at once. Unlike a Cholesky update of the covariances, this
keeps its accuracy when columns are nearly collinear.
"""

import math
import threading
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.errors import DataError
from polybn._core.jit import OPTIONS, helper, inlined, kernel
from polybn._data.encoding import Dataset
from polybn._runtime.context import RunContext
from polybn._scores.base import BGe, Score
from polybn._scores.gaussian import AMPLE_ROWS, EXACT, ROUNDING, check_varying

_BLOCK = 256  # rows that are folded into a factor at a time
_CALL_WORK = 10**8
_PRIOR_IN_ROUNDING = 1e-22


class Measurements(NamedTuple):
    """The continuous columns, each divided by a power of 2 so that no square overflows."""

    places: Ints  # each variable's column here, or -1
    log_scales: Floats
    factor: Floats  # [row, column], for all rows. For BGe it includes the prior.
    floors: Floats  # up to these, a sum of squared residuals over all rows counts as 0
    rows: int
    spare_rows: int  # a fit on k parents needs k + spare_rows rows
    values: Floats  # [row, column]. This and `codes` are empty without discrete variables.
    codes: NDArray[np.int32]
    levels: Ints


class Fits(NamedTuple):
    """By set and child, or by set."""

    logs: Floats  # Σ n ln(squared residuals / n) over the cells. An exact fit gives -inf, or NaN if its rows are few.
    volumes: Floats  # ln det of the parents' inner products, if all are continuous
    starved: Flags  # whether some cell has too few rows


class _Projections(NamedTuple):
    """residuals[d] is the factor with the first d members of `path` projected out; squares[d] sums its columns."""

    path: Ints
    residuals: Floats
    squares: Floats
    volumes: Floats
    floors: Floats
    products: Floats
    block: Floats  # [column, row]


class _Groups(NamedTuple):
    """order[d] lists the rows by their cell under the first d members of `path`; cell_of[d] numbers those cells."""

    path: Ints
    order: NDArray[np.int32]
    cell_of: NDArray[np.int32]
    starts: Ints  # of the cells of the whole path in its order
    tally: Ints


def measure(data: Dataset, score: Score) -> Measurements:
    variables = np.flatnonzero(data.continuous)
    check_varying(data, variables.tolist())
    root = math.sqrt(score._prior(len(variables))[1]) if isinstance(score, BGe) else 0.0
    exponents = np.frexp(np.maximum(np.abs(data.values[variables]).max(axis=1), root))[1]
    values = np.ldexp(data.values[variables], -exponents[:, None])
    centred = values - values[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    floors = EXACT * np.square(centred).sum(axis=1) + data.rows * (ROUNDING * values.mean(axis=1)) ** 2
    stacked = np.vstack([centred.T, np.diag(np.ldexp(root, -exponents))]) if root else centred.T
    factor = np.ascontiguousarray(np.linalg.qr(stacked, mode="r"))
    if root and (lost := np.diag(factor) ** 2 <= _PRIOR_IN_ROUNDING * np.square(centred).sum(axis=1)).any():
        raise DataError(
            f"Column {data.names[lost.argmax()]!r} is a linear function of earlier ones, in numbers so large that "
            "BGe's prior is lost in rounding. Standardise the columns, or exclude it."
        )
    kept = slice(0 if data.continuous.all() else None)
    return Measurements(
        places=np.where(data.continuous, np.cumsum(data.continuous) - 1, -1),
        log_scales=exponents * math.log(2),
        factor=factor,
        floors=np.zeros_like(floors) if root else floors,
        rows=data.rows,
        spare_rows=-len(variables) if root else 2,
        values=values.T[kept].copy(),
        codes=np.ascontiguousarray(data.codes[kept]),
        levels=data.levels,
    )


def scratch_bytes(data: Measurements, size: int) -> int:
    return 8 * (size + 2) * (data.factor.size + len(data.values))


class Fitter:
    """Fits the sets of `size` parents. Each thread has scratch of its own."""

    def __init__(self, data: Measurements, children: Ints, size: int, context: RunContext) -> None:
        self.data, self.children, self.size, self.context = data, data.places[children], size, context
        self.local = threading.local()

    def fit(self, parents: Ints, wanted: Flags) -> Fits:
        """In each row of `parents` the discrete ones come first. Sets that follow each other should start alike."""
        if not hasattr(self.local, "scratch"):
            self.local.scratch = self._scratch()
        fits, done = Fits(np.zeros(wanted.shape), np.zeros(len(wanted)), np.zeros(len(wanted), dtype=bool)), 0
        projections, groups = self.local.scratch
        while done < len(parents):
            self.context.check()
            done = _fit_sets(self.data, projections, groups, parents, self.children, wanted, fits, done)
        return fits

    def _scratch(self) -> tuple[_Projections, _Groups]:
        (height, width), rows, depths = self.data.factor.shape, len(self.data.values), self.size + 1
        projections = _Projections(
            path=np.full(depths, -1),
            residuals=np.zeros((depths, height, width)),
            squares=np.zeros((depths, width)),
            volumes=np.zeros(depths),
            floors=np.zeros(width),
            products=np.zeros(width),
            block=np.zeros((width, _BLOCK)),
        )
        order, cell_of = np.zeros((2, depths, rows), dtype=np.int32)
        order[0] = np.arange(rows)
        starts, tally = np.zeros(rows + 1, dtype=np.int64), np.zeros(self.data.levels.max() + 1, dtype=np.int64)
        return projections, _Groups(np.full(depths, -1), order, cell_of, starts, tally)


@kernel
def _fit_sets(
    data: Measurements,
    projections: _Projections,
    groups: _Groups,
    parents: Ints,
    children: Ints,
    wanted: Flags,
    fits: Fits,
    first: int,
) -> int:
    """Fit the sets from `first` on, in runs that have the same discrete members. Return where the work ran out."""
    work, width = 0, data.factor.shape[1]
    while first < len(parents) and work < _CALL_WORK:
        discrete, end = _run_from(data.places, parents, first)
        cells, smallest = _group_rows(data, groups, parents[first], discrete) if discrete else (1, data.rows)
        if smallest < parents.shape[1] - discrete + data.spare_rows:
            cells = 0
            for row in range(first, end):
                fits.starved[row] = True
        for cell in range(cells):
            rows = groups.order[discrete][groups.starts[cell] : groups.starts[cell + 1]]
            height = _load_cell(data.values, rows, projections) if discrete else _load_all(data, projections)
            count = len(rows) if discrete else data.rows
            _sum_squares(projections.residuals[0], height, projections.squares[0])
            projections.path[0] = -1
            for row in range(first, end):
                depth = _move_to(projections, height, data.places, parents[row][discrete:])
                fits.volumes[row] = projections.volumes[depth]
                _add_logs(projections, depth, count, children, wanted[row], fits.logs[row])
            work += (end - first) * height * width
        work += len(data.values) * (width * width + 10)
        first = end
    return first


@inlined
def _run_from(places: Ints, parents: Ints, first: int) -> tuple[int, int]:
    """The number of discrete members of a set, and the first later set that has others."""
    discrete = 0
    while discrete < parents.shape[1] and places[parents[first, discrete]] < 0:
        discrete += 1
    for end in range(first + 1, len(parents)):
        if discrete < parents.shape[1] and places[parents[end, discrete]] < 0:
            return discrete, end
        for member in range(discrete):
            if parents[end, member] != parents[first, member]:
                return discrete, end
    return discrete, len(parents)


@helper
def _group_rows(data: Measurements, groups: _Groups, parents: Ints, discrete: int) -> tuple[int, int]:
    """Sort the rows by the first `discrete` parents. Return the number of cells, and the rows of the smallest."""
    common, cells = 0, 0
    while common < discrete - 1 and groups.path[common] == parents[common]:
        common += 1
    for depth in range(common, discrete):
        groups.path[depth], groups.path[depth + 1] = parents[depth], -1
        cells = _split_cells(groups, depth, data.codes[parents[depth]], data.levels[parents[depth]])
    smallest = data.rows
    for cell in range(cells):
        smallest = min(smallest, groups.starts[cell + 1] - groups.starts[cell])
    return cells, smallest


@inlined
def _split_cells(groups: _Groups, depth: int, codes: NDArray[np.int32], levels: int) -> int:
    """A stable counting sort by one more column keeps the rows of each new cell together."""
    tally, order, old_cell = groups.tally, groups.order[depth + 1], groups.cell_of[depth]
    for level in range(levels + 1):
        tally[level] = 0
    for code in codes:
        tally[code + 1] += 1
    for level in range(levels):
        tally[level + 1] += tally[level]
    for row in groups.order[depth]:
        order[tally[codes[row]]] = row
        tally[codes[row]] += 1
    cells = 0
    for index in range(len(order)):
        row, before = order[index], order[index - 1]
        if index == 0 or codes[row] != codes[before] or old_cell[row] != old_cell[before]:
            groups.starts[cells] = index
            cells += 1
        groups.cell_of[depth + 1, row] = cells
    groups.starts[cells] = len(order)
    return cells


@inlined
def _load_all(data: Measurements, projections: _Projections) -> int:
    for column in range(len(data.floors)):
        projections.floors[column] = data.floors[column]
        for row in range(len(data.factor)):
            projections.residuals[0, row, column] = data.factor[row, column]
    return len(data.factor)


@helper
def _load_cell(values: Floats, rows: NDArray[np.int32], projections: _Projections) -> int:
    """Put a factor of a cell's centred rows at depth 0, and return its height."""
    factor, block, means, origin = projections.residuals[0], projections.block, projections.floors, values[rows[0]]
    width, height = len(means), min(len(rows), len(factor))
    for column in range(width):
        means[column] = 0.0
        for row in range(height):
            factor[row, column] = 0.0
    for row in rows:  # measured from the first row, a column that is constant in the cell becomes exactly 0
        for column in range(width):
            means[column] += values[row, column] - origin[column]
    for column in range(width):
        means[column] /= len(rows)

    for index in range(height if len(rows) == height else 0):  # few rows are their own factor
        for column in range(width):
            factor[index, column] = values[rows[index], column] - origin[column] - means[column]
    for start in range(0, len(rows) if len(rows) > height else 0, _BLOCK):
        taken = min(_BLOCK, len(rows) - start)
        for index in range(taken):
            own = values[rows[start + index]]
            for column in range(width):
                block[column, index] = own[column] - origin[column] - means[column]
        _fold(factor, block, taken)

    _sum_squares(factor, height, projections.products)
    for column in range(width):
        rounding = ROUNDING * (origin[column] + means[column])
        projections.floors[column] = EXACT * projections.products[column] + len(rows) * rounding * rounding
    return height


@inlined
def _fold(factor: Floats, block: Floats, taken: int) -> None:
    """Add rows to a triangular factor: one Householder reflection clears each column of the block."""
    for pivot in range(len(block)):
        lead, corner = block[pivot][:taken], factor[pivot, pivot]
        length = math.copysign(math.sqrt(corner * corner + _dot(lead, lead)), corner)
        if abs(length) < 1e-150:
            continue
        factor[pivot, pivot], head = -length, corner + length
        for column in range(pivot + 1, len(block)):
            entries = block[column]
            share = (head * factor[pivot, column] + _dot(lead, entries)) / (length * head)
            factor[pivot, column] -= share * head
            for row in range(taken):
                entries[row] -= share * lead[row]


def _sum_of_products(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


# Only if it may add in any order does the compiler use vectors here.
_dot = register_jitable(fastmath={"reassoc"}, **OPTIONS)(_sum_of_products)


@helper
def _sum_squares(matrix: Floats, height: int, squares: Floats) -> None:
    for column in range(len(squares)):
        squares[column] = 0.0
    for row in range(height):
        for column in range(len(squares)):
            squares[column] += matrix[row, column] * matrix[row, column]


@inlined
def _move_to(projections: _Projections, height: int, places: Ints, parents: Ints) -> int:
    """Project out a set's members, keeping the projections that it shares with the last set."""
    for depth in range(len(parents)):
        if projections.path[depth] != parents[depth]:
            projections.path[depth], projections.path[depth + 1] = parents[depth], -1
            _project(projections, depth, height, places[parents[depth]])
    return len(parents)


@helper
def _project(projections: _Projections, depth: int, height: int, parent: int) -> None:
    """A parent that the earlier ones fit exactly adds nothing."""
    source, target, slopes = projections.residuals[depth], projections.residuals[depth + 1], projections.products
    pivot, squares = projections.squares[depth, parent], projections.squares[depth + 1]
    projections.volumes[depth + 1] = projections.volumes[depth] + math.log(pivot)
    for column in range(len(slopes)):
        slopes[column] = squares[column] = 0.0
    for row in range(height if pivot > projections.floors[parent] else 0):
        share = source[row, parent] / pivot
        for column in range(len(slopes)):
            slopes[column] += share * source[row, column]
    for row in range(height):
        lead = source[row, parent]
        for column in range(len(slopes)):
            residual = source[row, column] - lead * slopes[column]
            target[row, column] = residual
            squares[column] += residual * residual


@inlined
def _add_logs(projections: _Projections, depth: int, rows: int, children: Ints, wanted: Flags, logs: Floats) -> None:
    for child in range(len(children)):
        if wanted[child]:
            squares = projections.squares[depth, children[child]]
            if squares > projections.floors[children[child]]:
                logs[child] += rows * math.log(squares / rows)
            else:
                logs[child] += -math.inf if rows - depth - 1 >= AMPLE_ROWS else math.nan
