import numpy as np
import polars as pl
import pytest
from scipy import stats

from geoloc_pipeline.experiments.summary import summarise


def summary(arms, *, sweep=None, folds=True):
    """`arms` gives (variant, swept) the datasets x seeds scores. Trials with one score count as the same trial."""
    rows = [
        {"position": position, "variant": variant, "swept": swept, "dataset": f"d{dataset}", "repeat": repeat}
        | {"trial": f"{position} {value}", "value": float(value)}
        for position, ((variant, swept), values) in enumerate(arms.items())
        for (dataset, repeat), value in np.ndenumerate(values)
    ]
    results = pl.DataFrame(rows[::-1], schema_overrides={"swept": pl.String})
    constant = {"experiment": "x", "split": "test", "subset": "all", "metric": "m"}
    designs = pl.DataFrame({"experiment": ["x"], "sweep": pl.Series([sweep], dtype=pl.String), "folds": [folds]})
    return summarise(results.with_columns(**{name: pl.lit(text) for name, text in constant.items()}), designs)


def test_the_test_is_scipys_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 5, 3))
    base, other = summary({("a", None): first, ("b", None): second}).to_dicts()
    expected = stats.ttest_rel(second.ravel(), first.ravel())
    assert (base["mean"], base["sd"], base["p"]) == pytest.approx((first.mean(), first.std(ddof=1), None))
    assert (other["against"], other["pairs"]) == ("a", 15)
    assert (other["p"], other["low"], other["high"]) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


def test_seeds_that_change_nothing_are_no_evidence():
    [_, other] = summary({("a", None): [[1, 1, 1]], ("b", None): [[2, 2, 2]]}).to_dicts()
    assert (other["trials"], other["pairs"], other["difference"], other["p"], other["low"]) == (1, 1, 1, None, None)


def test_equal_scores_do_not_differ():
    assert summary({("a", None): [[1, 2]], ("b", None): [[1, 2]]})["p"].to_list() == [None, 1]


def test_a_sweep_is_tested_within_its_variant_and_datasets_can_stay_apart():
    arms = {("a", "1"): [[1], [10]], ("a", "2"): [[2], [20]], ("b", "1"): [[5], [50]], ("b", "2"): [[8], [80]]}
    assert summary(arms, sweep="k", folds=False).select("datasets", "difference").rows() == [
        *(("d0", difference) for difference in (None, 1, None, 3)),
        *(("d1", difference) for difference in (None, 10, None, 30)),
    ]
