import numpy as np
import polars as pl
import pytest

from geoloc_pipeline.evaluation import breakdowns


def test_methods_line_up_and_an_abstention_is_infinitely_far():
    rows = [("b", "x", 0.0, 1.0), ("a", "x", None, None), ("a", "y", 0.0, 0.0), ("b", "y", 0.0, 0.0), ("c", "y", 1, 1)]
    locations = pl.LazyFrame(rows, ["id", "method", "lat", "lon"], orient="row")
    truth = pl.LazyFrame({"id": ["a", "b"], "lat": 0.0, "lon": 0.0})
    errors = breakdowns.errors_by_method(locations, truth, "id")
    assert errors["x"]["id"].to_list() == errors["y"]["id"].to_list() == ["a", "b"]
    assert errors["x"]["error_km"].to_list() == [np.inf, pytest.approx(111.2, abs=0.1)]
    assert list(breakdowns.share_within(errors["x"]["error_km"].to_numpy(), np.array([1, 1e5]))) == [0, 0.5]


def test_equally_confident_answers_are_kept_together_and_missing_ones_never():
    confidence = np.repeat([0.2, np.nan, 0.9, 0.99], [10, 10, 18, 2])
    hits = np.repeat([False, True, True, False], [10, 10, 18, 2])
    kept, accuracy = breakdowns.accuracy_by_coverage(confidence, hits)
    assert (list(kept), list(accuracy)) == ([0.5, 0.75], [0.9, 0.6])


def test_no_confidence_gives_no_curve():
    nothing, hits = np.full(9, np.nan), np.ones(9, bool)
    assert not len(breakdowns.accuracy_by_coverage(nothing, hits)[0])
    assert not len(breakdowns.calibration(nothing, hits)[0])


def test_honest_confidence_lies_on_the_diagonal():
    rng = np.random.default_rng(0)
    confidence = rng.random(50_000)
    claimed, right = breakdowns.calibration(confidence, rng.random(50_000) < confidence)
    assert len(claimed) == 10
    assert right == pytest.approx(claimed, abs=0.02)


def test_small_and_unknown_groups_have_no_score():
    values, hits = np.repeat([0, 1, 7, np.nan], [5, 4, 10, 6]), np.repeat([False, True, True, False], [5, 4, 10, 6])
    scores = breakdowns.accuracy_by_group(values, hits, [0, 1, 5])
    assert [score and (score.value, score.n) for score in scores] == [(0, 5), None, (1, 10)]
