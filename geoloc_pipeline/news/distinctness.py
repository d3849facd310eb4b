"""Equations 3 to 6 of the news-reactions paper.

counts[c, n] is how often article n is among the top N pairs of an account, summed over the accounts of city c.
"""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating]


def inverse_news_universality(counts: NDArray[np.int64]) -> Values:
    """Equation 3, one value per article: low for one that fills the top pairs of accounts everywhere."""
    return np.asarray(np.log(max(counts.sum(), 1) / (1 + counts.sum(axis=0))))


def news_frequency(counts: NDArray[np.int64]) -> Values:
    """Equation 4, cities x articles: the share of a city's top pairs that an article is in."""
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def news_distinctness(counts: NDArray[np.int64]) -> Values:
    """Equation 5, cities x articles."""
    return news_frequency(counts) * inverse_news_universality(counts)


def universal_text_similarity(similarity: Values, distinctness: Values, k: float) -> Values:
    """Equation 6, for pairs with this cosine whose article has this distinctness in the poster's city."""
    return similarity + k * distinctness
