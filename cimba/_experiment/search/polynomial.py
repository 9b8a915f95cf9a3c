"""A polynomial that is close to an output, and whose own Sobol indices are known exactly.

The plan's error on the polynomial is much like its error on the output, and so can be taken off.
A poor fit only makes that less useful.
"""

import itertools

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from cimba._engine._series import Floats

DEGREE = 10  # of a term in one input, and in all of a term in two
PAIRED_INPUTS = 4  # the most important, which get terms in pairs
DESIGNS_FOR_A_TERM = 12
MOST_FITTED = 10_000  # designs
MOST_TERMS = 400
CLEAR = 3.5  # standard errors, for a term to be kept


class Polynomial:
    """Fitted to `values` by row and design, at `shares` by row, design and input.

    Each row has a level of its own, since it has its own seeds. `inputs` are the numbers of those
    that matter, the most important first.
    """

    def __init__(self, shares: Floats, values: Floats, inputs: list[int]):
        rows, designs, size = shares.shape
        rows = min(rows, MOST_FITTED // designs + 1)
        most = min(rows * (designs - 1) // DESIGNS_FOR_A_TERM, MOST_TERMS)
        self._degrees = _degrees(inputs, size)[:most]  # by term and input
        self._coefficients = np.zeros(len(self._degrees))
        if not len(self._degrees):
            return
        terms, values = self._terms(shares[:rows]), values[:rows]
        terms = (terms - terms.mean(axis=1, keepdims=True)).reshape(rows * designs, -1)
        values = (values - values.mean(axis=1, keepdims=True)).ravel()
        inverse = np.linalg.pinv(terms.T @ terms, hermitian=True)
        coefficients = inverse @ (values @ terms)
        # A row's designs are alike, and so are their residuals.
        residuals = values - terms @ coefficients
        pulls = (terms * residuals[:, None]).reshape(rows, designs, -1).sum(axis=1) @ inverse
        is_kept = np.abs(coefficients) > CLEAR * np.linalg.norm(pulls, axis=0)
        self._degrees, self._coefficients = self._degrees[is_kept], coefficients[is_kept]

    def _terms(self, shares: Floats) -> Floats:
        """Products of Legendre's polynomials, which are independent and have a variance of 1."""
        terms = np.ones((*shares.shape[:-1], len(self._degrees)))
        norms = np.sqrt(2 * np.arange(DEGREE + 1) + 1)
        for n in np.flatnonzero(self._degrees.any(axis=0)):
            (own,) = self._degrees[:, n].nonzero()
            powers = legvander(2 * shares[..., n] - 1, DEGREE) * norms
            terms[..., own] *= powers[..., self._degrees[own, n]]
        return terms

    def __call__(self, shares: Floats) -> Floats:
        pieces = np.array_split(shares, shares[..., 0].size // MOST_FITTED + 1)
        return np.concatenate([self._terms(each) @ self._coefficients for each in pieces])

    def variances(self) -> Floats:
        """Its own; then what each input explains alone; then with its interactions."""
        squares, has = self._coefficients**2, self._degrees > 0
        is_alone = has.sum(axis=1) == 1
        return np.concatenate([[squares.sum()], (squares * is_alone) @ has, squares @ has])


def _degrees(inputs: list[int], size: int) -> NDArray[np.intp]:
    """The likeliest to matter are first."""
    unit, degrees = np.eye(size, dtype=np.intp), range(1, DEGREE + 1)
    terms = [degree * unit[n] for n in inputs for degree in degrees]
    for one, other in itertools.combinations(inputs[:PAIRED_INPUTS], 2):
        terms += [
            a * unit[one] + b * unit[other] for a in degrees for b in range(1, DEGREE + 1 - a)
        ]
    terms.sort(key=lambda term: term.sum() * np.count_nonzero(term))
    return np.array(terms, np.intp).reshape(-1, size)
