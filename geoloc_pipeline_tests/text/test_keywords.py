import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import mutual_info_score

from geoloc_pipeline.graphs import matrices
from geoloc_pipeline.graphs.matrices import from_rows
from geoloc_pipeline.text.counting import account_terms
from geoloc_pipeline.text.keywords import TextSettings, base_forms, features, information_gain_ratio, vocabulary
from geoloc_pipeline.text.tokens import words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @Bob_1: Don't go!! http://t.co/x #Snow &gt; 😀❤️ ok", ["dont", "go", "snow", "ok"]),
        ("see:www.a.com/b, @ann@example.social", ["see"]),
        ("Straße CAFÉ Привет مرحبا नमस्ते", ["straße", "café", "привет", "مرحبا", "नमस्ते"]),
        ("東京タワーinＮＹＣ 猫", ["東京", "京タ", "タワ", "ワー", "innyc", "猫"]),
        ("@ann東京へ", ["東京", "京へ"]),
        ("", []),
    ],
)
def test_words(text, expected):
    assert words(pl.Series([text]))["term"].to_list() == expected


def test_base_forms_drop_stop_words():
    terms = pl.Series(["running", "the", "dont", "cities"])
    assert base_forms(terms, "english").to_list() == ["run", None, None, "citi"]
    assert base_forms(terms, "").equals(terms)


def igr(presence, regions):
    members = np.eye(regions.max() + 1)[regions]
    return information_gain_ratio(sparse.coo_array(members.T @ presence), members.sum(axis=0))


def test_igr_of_a_worked_example():
    # The third term leaves 3/4 of the accounts with an entropy of 0.918 bits, out of 1.
    presence = np.array([[1, 1, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    assert igr(presence, np.array([0, 0, 1, 1])) == pytest.approx([1, 0, 0.311278, 0], abs=1e-6)


@given(st.integers(0, 1000))
def test_igr_is_mutual_information_over_entropy(seed):
    rng = np.random.default_rng(seed)
    presence, regions = rng.random((30, 4)) < 0.4, rng.integers(5, size=30)
    expected = [mutual_info_score(regions, term) / mutual_info_score(regions, regions) for term in presence.T]
    assert igr(presence, regions) == pytest.approx(expected, abs=1e-9)


def test_keywords_come_from_training_accounts_and_features_equal_scikit_learns(monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_ROWS", 3)
    texts = ["snow snows ski cat", "snow ski dog", "surf sun cat", "surf dog ski", "snow late", "late", "the"]
    roster = pl.DataFrame({"user_id": list("abcdefg")})
    rows, terms = account_terms(roster.with_columns(text=pl.Series(texts)).lazy(), roster)
    labels = roster[:6].with_columns(
        lat=pl.Series([60.0, 60, 0, 0, 0, 0]), lon=0.0, split=pl.Series(["train"] * 4 + ["dev"] * 2)
    )
    settings = TextSettings(min_accounts=1)
    keywords = vocabulary(
        roster, terms, rows.lazy(), labels, pl.DataFrame({"lat": [60.0, 0], "lon": 0.0}), settings, 3, "igr"
    )
    assert keywords.select("keyword", "region").rows() == [("snow", 0), ("surf", 1), ("ski", 0)]
    reference = TfidfVectorizer(vocabulary=keywords["keyword"].to_list(), binary=True).fit(texts[:4])
    found = from_rows(features(roster, terms, rows.lazy(), keywords, settings), 3)
    np.testing.assert_allclose(found.toarray(), reference.transform(texts).toarray(), atol=1e-6)
