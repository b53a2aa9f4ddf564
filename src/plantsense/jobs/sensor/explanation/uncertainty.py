"""How well the data fixes each tag's gain, by Bayesian linear regression."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.fft import dct
from scipy.linalg import blas, cholesky

from plantsense.numerics.gaussian import ridge_precision

_MOST_INFLATION = 10.0  # the usual limit for the variance inflation factor
_MOST_PARTNERS = 3
_PARTNER_SHARE = 0.4  # of the largest coefficient
_RIDGE = 1e-4
_DRAWS, _BURN_IN = 300, 60
_DRIFT_POLES = (0.5, 0.8, 0.95, 1.0)  # from one result to the next
_DRIFT_RATIOS = np.geomspace(1e-3, 30, 12)  # of the variance of its steps to that of the noise
# Shares of the variance of the results. The limits keep the matrices positive definite.
_WEAK_PRIOR, _LEAST_VARIANCE, _MOST_VARIANCE = 1.0, 1e-6, 100.0


def regression_gains(signals: np.ndarray, results: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tag's gain and its standard error, per standard deviation of the tag.

    `signals` is results × tags × delays, and a gain is the sum of a tag's coefficients. The prior
    that is learned from all tags shrinks only the other tags. On a tag's own gain it is replaced
    by a weak one, or the interval would miss the few large gains among many small ones.
    """
    spread = float(results.std()) or 1.0
    draws = np.array([*_gibbs_draws(signals, results / spread)])[_BURN_IN:]
    mean, variance, prior = draws.transpose(1, 0, 2)
    unshrunk = 1 / ((1 / variance - 1 / prior).clip(min=0) + 1 / prior.clip(min=_WEAK_PRIOR))
    mean = mean * unshrunk / variance
    return spread * mean.mean(axis=0), spread * np.sqrt(unshrunk.mean(axis=0) + mean.var(axis=0))


def _gibbs_draws(signals: np.ndarray, results: np.ndarray) -> Iterator[np.ndarray]:
    """For each draw of the variances: the gains' posterior mean and variance, and prior variance.

    A tag's coefficients have a multivariate Cauchy prior, which suits both a few large gains and
    many small ones. Its scale, and its covariance between delays, are common to all tags.
    """
    count, tags, delays = signals.shape
    # The cosine transform makes drifting errors nearly independent. Its first term is the mean.
    x, y = (dct(each, axis=0, norm="ortho")[1:] for each in (signals.reshape(count, -1), results))
    spectra = _error_spectra(count)
    log_determinants = np.log(spectra).sum(axis=1)
    sums, own = np.eye(tags).repeat(delays, axis=0), np.arange(tags)

    @cache
    def products(spectrum: int) -> tuple[np.ndarray, np.ndarray]:
        weighted = x.T / spectra[spectrum]
        return weighted @ x, weighted @ y

    random, spectrum, noise, scale = np.random.default_rng(0), 0, 0.1, 1 / tags
    variances, shape = np.full(tags, scale), delays * np.eye(delays)  # `shape` is a precision
    for _ in range(_DRAWS):
        xx, xy = products(spectrum)
        precision = xx / noise
        precision.reshape(tags, delays, tags, delays)[own, :, own] += (
            shape / variances[:, None, None]
        )
        root = cholesky(precision, lower=True, check_finite=False)
        solved = blas.dtrsm(1.0, root, np.column_stack([xy / noise, sums]), lower=True)
        fit, gains = solved[:, 0], solved[:, 1:]
        prior = variances * np.linalg.inv(shape).sum()
        yield np.array([fit @ gains, (gains**2).sum(axis=0), prior])

        slopes = blas.dtrsv(root, fit + random.normal(size=len(fit)), lower=True, trans=1)
        squares = ((y - x @ slopes) ** 2 / spectra).sum(axis=1) + len(y) * _LEAST_VARIANCE
        likelihoods = -(log_determinants + len(y) * np.log(squares)) / 2
        spectrum = int(np.argmax(likelihoods + random.gumbel(size=len(spectra))))
        noise = squares[spectrum] / random.chisquare(len(y))

        slopes = slopes.reshape(tags, delays)
        sizes = (slopes @ shape * slopes).sum(axis=1)
        variances = (scale + sizes) / random.chisquare(1 + delays, tags)
        variances = variances.clip(_LEAST_VARIANCE, _MOST_VARIANCE)
        scale = random.chisquare(1 + tags) / (1 + np.sum(1 / variances))
        # A Wishart draw, whose prior counts as a few tags with independent coefficients.
        scatter = (1 + 2 / delays) * np.eye(delays) + slopes.T / variances @ slopes
        factor = np.linalg.cholesky(np.linalg.inv(scatter))
        factor = factor @ random.normal(size=(delays, delays + 2 + tags))
        shape = factor @ factor.T


def _error_spectra(count: int) -> np.ndarray:
    """Of white noise plus each first-order drift, at the frequencies of the cosine transform."""
    cosines = np.cos(np.pi * np.arange(1, count) / count)
    drifts = [1 / (1 + pole**2 - 2 * pole * cosines) for pole in _DRIFT_POLES]
    return np.array([1 + ratio * drift for drift in drifts for ratio in _DRIFT_RATIOS])


def collinear_tags(signals: np.ndarray) -> list[list[int]]:
    """For each column that the others almost fix, those that do most of it; else none."""
    unit = unit_columns(signals)
    precision = ridge_precision(unit.T @ unit, _RIDGE)
    partners = []
    for tag, row in enumerate(precision):
        sizes = np.abs(row) * (np.arange(len(row)) != tag)
        largest = np.argsort(-sizes, kind="stable")[:_MOST_PARTNERS]
        largest = largest[sizes[largest] > _PARTNER_SHARE * sizes.max()]
        partners.append(largest.tolist() if row[tag] > _MOST_INFLATION else [])
    return partners


def unit_columns(signals: np.ndarray) -> np.ndarray:
    """Centred and of length one, so that their products are correlations."""
    centred = signals - signals.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0).clip(min=1e-12)
