"""Keywords that tell regions apart, and TF-IDF over them (MGFGCN, section 4.2)."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import Stemmer
from numpy.typing import NDArray
from pydantic import Field, field_validator
from scipy import sparse
from stop_words import AVAILABLE_LANGUAGES, get_stop_words

from geoloc_pipeline.geo.regions import nearest_region
from geoloc_pipeline.graphs.matrices import incidence, nodes, row_blocks, to_rows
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


def information_gain_ratio(together: sparse.coo_array, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Share of the regions' entropy that each term's presence explains (MGFGCN, eq. 3).

    together is regions x terms, and counts the training accounts that use a term; sizes counts all in each region.
    Returns one value in [0, 1] per term.
    """
    users, total = np.bincount(together.col, together.data, together.shape[1]), sizes.sum()
    # Regions where a term never occurs add the same to every term, so only stored counts need be visited.
    size = sizes[together.row]
    change = _xlogx(together.data) + _xlogx(size - together.data) - _xlogx(size)
    gain = np.bincount(together.col, change, len(users)) - _xlogx(users) - _xlogx(total - users) + _xlogx(total)
    entropy = _xlogx(total) - _xlogx(sizes).sum()
    return np.clip(gain / entropy, 0, 1) if entropy > 1e-9 else np.zeros(len(users))


def _xlogx(counts: NDArray[np.number] | float) -> NDArray[np.float64]:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))


def _presence(
    account_terms: pl.LazyFrame, forms: pl.Series, keywords: pl.Series
) -> Iterator[tuple[int, sparse.csr_array]]:
    """Blocks of accounts x keywords, one where any word of the account has that base form."""
    column = nodes(keywords.to_frame("user_id"), forms)
    kept = np.flatnonzero(column >= 0)
    to_keyword = incidence(kept, column[kept], (len(forms), len(keywords)))
    for start, counts in row_blocks(account_terms, len(forms)):
        presence = counts @ to_keyword
        presence.data[:] = 1
        yield start, presence


def vocabulary(
    roster: pl.DataFrame,
    terms: pl.DataFrame,
    account_terms: pl.LazyFrame,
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
    region = nearest_region(train, regions)
    members = incidence(region, nodes(roster, train["user_id"]), (len(regions), len(roster)))
    blocks = _presence(account_terms, forms, candidates)
    together = sparse.coo_array(sum(members[:, at : at + block.shape[0]] @ block for at, block in blocks), dtype=float)
    sizes = np.bincount(region).astype(np.float64)
    users = np.bincount(together.col, together.data, len(candidates))
    expected = users[together.col] * sizes[together.row] / len(train)
    home = (
        pl.DataFrame({"id": together.col, "region": together.row, "region_accounts": together.data})
        .with_columns(excess=together.data * np.log(together.data / expected))
        .group_by("id")
        .agg(pl.col("region", "region_accounts").get(pl.col("excess").arg_max()))
    )
    return (
        pl.DataFrame({"keyword": candidates, "igr": information_gain_ratio(together, sizes), "accounts": users})
        .with_columns(id=pl.int_range(pl.len()).cast(home["id"].dtype))
        .filter(pl.col("accounts") >= text.min_accounts)
        .join(home, on="id")
        .sort(pl.col(by).round(12), "keyword", descending=[True, False])
        .head(size)
        .with_columns(rank=pl.int_range(pl.len()), idf=((1 + len(train)) / (1 + pl.col("accounts"))).log() + 1)
    )


def features(
    roster: pl.DataFrame, terms: pl.DataFrame, account_terms: pl.LazyFrame, vocabulary: pl.DataFrame, text: TextSettings
) -> pl.DataFrame:
    """TF-IDF with binary term frequency, in rows of unit length."""
    forms = base_forms(terms["term"], text.language)
    idf, blocks = vocabulary["idf"].to_numpy().astype(np.float32), []
    for start, weights in _presence(account_terms, forms, vocabulary["keyword"]):
        weights.data = idf[weights.indices] / np.repeat(np.sqrt(weights @ idf**2), np.diff(weights.indptr))
        blocks.append(to_rows(roster.slice(start, weights.shape[0]), weights))
    return pl.concat(blocks)
