import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from geoloc_pipeline.text.place_names import likely_names, spot

KEYS = pl.Series(["new york", "york", "sao paulo", "salt lake city", "st louis"])


def test_the_longest_name_is_found_in_any_spelling():
    texts = pl.Series(["Back in New York!", "SÃO PAULO's rain, @york", "new", "York to salt lake city/St. Louis"])
    assert spot(texts, KEYS).select("row", "key", "before", "capitalised", "capitals").rows() == [
        (0, "new york", "in", True, False),
        (1, "sao paulo", None, False, True),
        (3, "york", None, False, False),
        (3, "salt lake city", "to", False, False),
        (3, "st louis", "city", True, False),
    ]


@given(st.lists(st.lists(st.sampled_from(["new", "york", "", "!", "a"]), max_size=5).map(" ".join), max_size=5))
def test_every_york_is_found_once(texts):
    found = spot(pl.Series(texts, dtype=pl.String), KEYS)["row"].to_list()
    assert found == [row for row, text in enumerate(texts) for _ in range(text.count("york"))]


def test_a_word_that_everyone_uses_is_no_town_unless_the_town_is_huge():
    keys = likely_names(pl.DataFrame({"term": ["nice", "tokyo", "reading"], "accounts": [400, 400, 15]}), 1000)
    assert [name in keys for name in ("nice", "tokyo", "reading", "ohio", "sandiego")] == [
        False,
        True,
        True,
        True,
        True,
    ]
