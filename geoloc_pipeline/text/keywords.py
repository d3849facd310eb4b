"""Keywords that tell regions apart, and TF-IDF over them (MGFGCN, section 4.2)."""

import numpy as np
import polars as pl
import Stemmer
from numpy.typing import NDArray
from pydantic import Field, field_validator
from scipy import sparse
from stop_words import AVAILABLE_LANGUAGES, get_stop_words

from geoloc_pipeline.geo.regions import nearest_region
from geoloc_pipeline.graphs.matrices import from_rows, incidence, nodes, to_rows
from geoloc_pipeline.settings import Settings
from geoloc_pipeline.text.tokens import words


class TextSettings(Settings):
    """How words become candidates for keywords."""

    language: str | None = "english"
    """The language of stop words and base forms. An empty name keeps all words as they are."""
    min_accounts: int = Field(3, ge=1)
    """Training accounts that must use a keyword."""

    @field_validator("language")
    @classmethod
    def _supported(cls, language: str) -> str:
        known = sorted(set(Stemmer.algorithms()) & set(AVAILABLE_LANGUAGES))
        if language and language not in known:
            raise ValueError(f"expected an empty name or one of {', '.join(known)}")
        return language


def base_forms(terms: pl.Series, language: str | None) -> pl.Series:
    """Each term's Snowball stem, or null for a stop word."""
    if not language:
        return terms
    stems = pl.Series(Stemmer.Stemmer(language, 0).stemWords(terms.to_list()), dtype=pl.String)
    stop = words(pl.Series(get_stop_words(language)))["term"]
    return pl.select(pl.when(~terms.is_in(stop.implode())).then(stems)).to_series()


def information_gain_ratio(presence: sparse.csr_array, regions: NDArray[np.integer]) -> NDArray[np.float64]:
    """Share of the regions' entropy that each term's presence explains (MGFGCN, eq. 3).

    presence is accounts x terms, over training accounts only. Returns one value in [0, 1] per term.
    """
    sizes = np.bincount(regions).astype(np.float64)
    together, total = _by_region(presence, regions), float(len(regions))
    users = np.bincount(together.col, together.data, presence.shape[1])
    # Regions where a term never occurs add the same to every term, so only stored counts need be visited.
    size = sizes[together.row]
    change = _xlogx(together.data) + _xlogx(size - together.data) - _xlogx(size)
    gain = np.bincount(together.col, change, len(users)) - _xlogx(users) - _xlogx(total - users) + _xlogx(total)
    entropy = _xlogx(total) - _xlogx(sizes).sum()
    return np.clip(gain / entropy, 0, 1) if entropy > 1e-9 else np.zeros(len(users))


def _xlogx(counts: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))


def _by_region(presence: sparse.csr_array, regions: NDArray[np.integer]) -> sparse.coo_array:
    members = incidence(regions, np.arange(len(regions)), (int(regions.max()) + 1, len(regions)))
    return (members @ presence).astype(np.float64).tocoo()


def _presence(counts: sparse.csr_array, forms: pl.Series, keywords: pl.Series) -> sparse.csr_array:
    """Accounts x keywords, one where any word of the account has that base form."""
    column = nodes(keywords.to_frame("user_id"), forms)
    kept = np.flatnonzero(column >= 0)
    presence = counts @ incidence(kept, column[kept], (len(forms), len(keywords)))
    presence.data[:] = 1
    return presence


def vocabulary(
    roster: pl.DataFrame,
    terms: pl.DataFrame,
    account_terms: pl.DataFrame,
    labels: pl.DataFrame,
    regions: pl.DataFrame,
    text: TextSettings,
    size: int,
    by: str,
) -> pl.DataFrame:
    """The `size` base forms of training accounts that rank highest `by` igr, or by accounts."""
    train = labels.filter(split="train")
    forms = base_forms(terms["term"], text.language)
    candidates = forms.drop_nulls().unique().sort()
    presence = _presence(from_rows(account_terms, len(terms)), forms, candidates)[nodes(roster, train["user_id"])]
    region = nearest_region(train, regions)
    together = _by_region(presence, region)
    users = np.bincount(together.col, together.data, len(candidates))
    expected = users[together.col] * np.bincount(region)[together.row] / len(train)
    home = (
        pl.DataFrame({"id": together.col, "region": together.row, "region_accounts": together.data})
        .with_columns(excess=together.data * np.log(together.data / expected))
        .sort("excess", "region", descending=[True, False])
        .unique("id", keep="first")
    )
    return (
        pl.DataFrame({"keyword": candidates, "igr": information_gain_ratio(presence, region), "accounts": users})
        .with_columns(id=pl.int_range(pl.len(), dtype=home["id"].dtype))
        .filter(pl.col("accounts") >= text.min_accounts)
        .join(home, on="id")
        .sort(pl.col(by).round(12), "keyword", descending=[True, False])
        .head(size)
        .with_columns(rank=pl.int_range(pl.len()), idf=((1 + len(train)) / (1 + pl.col("accounts"))).log() + 1)
    )


def features(
    roster: pl.DataFrame, terms: pl.DataFrame, account_terms: pl.DataFrame, vocabulary: pl.DataFrame, text: TextSettings
) -> pl.DataFrame:
    """TF-IDF with binary term frequency, in rows of unit length."""
    forms = base_forms(terms["term"], text.language)
    weights = _presence(from_rows(account_terms, len(terms)), forms, vocabulary["keyword"])
    weights.sort_indices()
    idf = vocabulary["idf"].to_numpy().astype(np.float32)
    lengths = np.sqrt(weights @ idf**2)
    weights.data = idf[weights.indices] / np.repeat(lengths, np.diff(weights.indptr))
    return to_rows(roster, weights)
