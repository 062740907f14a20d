"""The ad hoc data of Havlíček et al. (Nature 567, 209), with no point drawn twice."""

from collections.abc import Callable, Iterator

import numpy as np

from qmlcli.spec.data import Adhoc
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

_BATCH_AMPLITUDES = 2**18
_COUNTABLE_GRID = 10_000
_SEARCH_AMPLITUDES = 2**25
_DRAWS_PER_POINT = 1000

Expectation = Callable[[Array], Array]


def adhoc_regions(spec: Adhoc, points: Array) -> Array:
    """The expectation at each point: class 0 lies above `spec.gap`, and class 1 below `-spec.gap`."""
    assert spec.seed is not None, "the regions belong to one seed, so the spec must be resolved"
    expectation = _random_expectation(spec.features, np.random.default_rng(spec.seed))
    points = np.asarray(points, dtype=float)
    batches = 1 + len(points) * 2**spec.features // _BATCH_AMPLITUDES
    return np.concatenate([expectation(batch) for batch in np.array_split(points, batches)])


def adhoc(spec: Adhoc, seed: int) -> tuple[Array, Array, Array]:
    """Points, classes and test marks. The order of the draws is the published one, so seeds carry over."""
    random = np.random.default_rng(seed)
    expectation = _random_expectation(spec.features, random)
    axis = np.linspace(0, 2 * np.pi, 100 if spec.features == 2 else 20, endpoint=False)
    wanted = spec.train_per_class + spec.test_per_class
    most_draws = _draws_allowed(spec, wanted, axis, expectation)
    draws = _draws(spec.features, axis, expectation, random)
    points = np.array([_collect(spec, wanted, draws, sign, most_draws) for sign in (1, -1)])
    train, test = np.split(points, [spec.train_per_class], axis=1)
    features = np.concatenate([*train, *test])
    classes = np.repeat([0, 1, 0, 1], [spec.train_per_class] * 2 + [spec.test_per_class] * 2)
    return features, classes, np.arange(len(features)) >= 2 * spec.train_per_class


def _random_expectation(qubits: int, random: np.random.Generator) -> Expectation:
    """Parity in a random basis, as a function of the point that the ZZ map encodes."""
    size = 2**qubits
    matrix = random.random((size, size)) + 1j * random.random((size, size))
    basis = np.linalg.eigh(matrix.conj().T @ matrix).eigenvectors[:, ::-1]
    largest = basis[np.abs(basis).argmax(axis=0), np.arange(size)]
    basis = basis * (np.abs(largest) / largest)

    states = np.arange(size)
    z = 1.0 - 2.0 * (states >> np.arange(qubits)[::-1, None] & 1)
    parity = z.prod(axis=0)
    hadamards = (1.0 - 2.0 * (np.bitwise_count(states[:, None] & states) & 1)).astype(complex) / size
    first, second = np.triu_indices(qubits, 1)

    def expectation(points: Array) -> Array:
        products = (np.pi - points[:, first]) * (np.pi - points[:, second])
        phases = np.exp(1j * (points @ z + products @ (z[first] * z[second])))
        return np.abs((phases @ hadamards * phases) @ basis.T) ** 2 @ parity

    return expectation


def _draws_allowed(spec: Adhoc, wanted: int, axis: Array, expectation: Expectation) -> float:
    """A small grid is counted, and then searched to the end. A large one is searched for a while."""
    if len(axis) ** spec.features > _COUNTABLE_GRID:
        return max(_SEARCH_AMPLITUDES >> max(spec.features, 6), _DRAWS_PER_POINT * wanted)
    values = expectation(axis[np.indices([len(axis)] * spec.features).reshape(spec.features, -1).T])
    available = min(np.sum(values > spec.gap), np.sum(values < -spec.gap))
    if available < wanted:
        raise _unreachable(spec, wanted, f"one class has only {available} points on the whole grid")
    return np.inf


def _draws(
    qubits: int, axis: Array, expectation: Expectation, random: np.random.Generator
) -> Iterator[tuple[list[float], float]]:
    size = 128
    while True:
        size = min(2 * size, _BATCH_AMPLITUDES >> qubits)
        points = axis[random.integers(len(axis), size=(size, qubits))]
        yield from zip(points.tolist(), expectation(points).tolist(), strict=True)


def _collect(
    spec: Adhoc, wanted: int, draws: Iterator[tuple[list[float], float]], sign: int, most_draws: float
) -> list[tuple[float, ...]]:
    found: dict[tuple[float, ...], None] = {}
    drawn = 0
    while len(found) < wanted:
        point, value = next(draws)
        drawn += 1
        if sign * value > spec.gap:
            found[tuple(point)] = None
        # Give up as soon as even a hopeful reading of the rate so far falls short.
        elif drawn * wanted > most_draws * min(2 * len(found) + 3, wanted):
            raise _unreachable(spec, wanted, f"{drawn:,} random points held only {len(found)} of one class")
    return list(found)


def _unreachable(spec: Adhoc, wanted: int, evidence: str) -> InputError:
    return InputError(
        f"Ad hoc data with {spec.features} features and a gap of {spec.gap} cannot give {wanted} points "
        f"in each class: {evidence}. Ask for fewer points, or lower dataset.gap (typical expectations "
        f"are about {(2**spec.features + 1) ** -0.5:.2f} in size)."
    )
