"""The words of a text that carry its subject."""

import polars as pl

from geoloc_pipeline.text.tokens import words

# English function words. scikit-learn's and gensim's lists also hold words that news turns on, such as fire and bill.
_STOP_WORDS = """
about above after again against all almost along already also although always am among an and another any anybody anyone
anything anywhere are arent around as at be because been before being below between both but by can cannot cant could
couldnt did didnt do does doesnt doing done dont down during each either else enough even ever every everyone everything
few for from get gets got had hadnt has hasnt have havent having he her here hers herself him himself his how however if
im in into is isnt it its itself ive just least less many may me might more most much must my myself neither never no
nor not nothing now of off often on once only onto or other others our ours ourselves out over own per quite rather
really same shall she should shouldnt since so some someone something still such than that the their theirs them
themselves then there these they theyre this those though through thus to too toward towards under until up upon us very
via was wasnt we were werent weve what whatever when where whether which while who whom whose why will with within
without wont would wouldnt yet you your youre yours yourself yourselves youve
"""
STOP_WORDS = _STOP_WORDS.split()


def content_words(texts: pl.Series) -> pl.DataFrame:
    """The words of texts, in order, as `row` and `term`: without stop words, single letters or possessive endings."""
    term = pl.col("term")
    return words(texts.str.replace_all(r"['\u2019]s\b", "")).filter(~term.is_in(STOP_WORDS), term.str.len_bytes() > 1)


def word_lists(texts: pl.Series) -> pl.Series:
    """The content words of each text, as a list."""
    rows = texts.to_frame().with_row_index("row").select("row")
    lists = rows.join(content_words(texts).group_by("row").agg("term"), on="row", how="left", maintain_order="left")
    return lists["term"].fill_null([])
