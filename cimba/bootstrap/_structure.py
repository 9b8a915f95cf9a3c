"""Splits a series into a polynomial trend, a season that repeats, and what is left."""

import math
from typing import Any, Literal

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from cimba._engine._arguments import whole_number
from cimba._engine._series import Floats, acf

Setting = int | Literal["auto"] | None
_HIGHEST_AUTOMATIC_DEGREE = 3
_SEASON_LEVEL = 0.001


class Structure:
    """Fitted by least squares, or with `robust` by Huber's, which outliers sway less."""

    def __init__(self, values: Floats, degree: int, period: int, robust: bool = False):
        self.size, self._count, self._degree = degree + period, len(values), degree
        if len(values) < max(2 * period, self.size + 2):
            raise ValueError(
                f"{len(values)} values are too few for a trend of degree {degree}"
                + f" and two periods of {period}" * (period > 1)
            )
        self._phases, self.period = np.arange(len(values)) % period, period
        weights = np.ones(len(values))
        for _ in range(30 if robust else 1):
            self._solve(values, weights)
            left = values - self.at(np.arange(len(values)))
            limit = 2 * np.median(abs(left)) or math.inf
            weights = 1 / np.maximum(abs(left) / limit, 1)
        self._season += left.mean()  # so that resamples have the data's mean
        self.squares = float(left.var() * len(left))
        # What was fitted has taken some of the noise with it.
        self.residuals: Floats = (left - left.mean()) * math.sqrt(
            len(left) / (len(left) - self.size)
        )

    def _solve(self, values: Floats, weights: Floats) -> None:
        columns = np.column_stack([self._powers(np.arange(len(values))), values])
        sums = np.array([np.bincount(self._phases, weights * each) for each in columns.T]).T
        means = sums / np.bincount(self._phases, weights)[:, None]
        centred = (columns - means[self._phases]) * np.sqrt(weights)[:, None]
        self._trend = np.linalg.lstsq(centred[:, :-1], centred[:, -1], rcond=None)[0]
        self._season = means[:, -1] - means[:, :-1] @ self._trend

    def _powers(self, times: Any) -> Any:
        return legvander(2 * times / self._count - 1, self._degree)[:, 1:]

    def at(self, times: Any) -> Floats:
        values: Floats = self._powers(times) @ self._trend + self._season[times % self.period]
        return values

    def score(self) -> float:
        """Schwarz's criterion, with a floor so that rounding does not choose among exact fits."""
        floor = 1e-20 * float(self._season @ self._season) + 1e-300
        return self._count * math.log(self.squares + floor) + self.size * math.log(self._count)


def structure_of(values: Floats, trend: Setting, period: Setting, robust: bool) -> Structure:
    for name, setting in ("trend", trend), ("period", period):
        if isinstance(setting, str) and setting != "auto":
            raise ValueError(f'{name} must be a whole number, None or "auto", not {setting!r}')
    degrees = [0 if trend is None or trend == "auto" else whole_number(trend, "trend", 0)]
    if period == "auto":
        period = _period_of(values, 1 if trend == "auto" else degrees[0])
    else:
        period = 1 if period is None else whole_number(period, "period", 2)
    if trend == "auto":
        degrees += range(1, min(_HIGHEST_AUTOMATIC_DEGREE, len(values) - period - 3) + 1)
    return min((Structure(values, each, period, robust) for each in degrees), key=Structure.score)


def _period_of(values: Floats, degree: int) -> int:
    """The period that explains the most for its length, or 1 if none stands out.

    The test is on what the previous value does not predict, or slow swings would pass for seasons.
    """
    left = Structure(values, degree, 1).residuals
    if left.std() <= 1e-10 * abs(values).max() or len(left) < 8:
        return 1
    news = left[1:] - left[:-1] * max(0.0, float(acf(left, 1)[1]))
    news -= news.mean()
    periods = np.arange(2, min(len(news) // 3, 1000) + 1)
    explained = np.empty(len(periods))
    for i, period in enumerate(periods):
        phases = np.arange(len(news)) % period
        explained[i] = (np.bincount(phases, news) ** 2 / np.bincount(phases)).sum()
    left_over = np.maximum(1 - explained / (news @ news), 1e-12)
    p_values = special.betainc((len(news) - periods) / 2, (periods - 1) / 2, left_over)
    scores = len(news) * np.log(left_over) + 4 * periods
    scores[p_values > _SEASON_LEVEL / len(periods)] = np.inf
    return int(periods[scores.argmin()]) if scores.min() < np.inf else 1
