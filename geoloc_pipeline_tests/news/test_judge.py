import polars as pl
import pytest

from geoloc_pipeline.errors import SettingsError
from geoloc_pipeline.evaluation.reactions import judged_pairs, reaction_scores
from geoloc_pipeline.news.judge import judge_scores, threshold
from geoloc_pipeline.news.posts import plain
from geoloc_pipeline.news.settings import JudgeSettings


def test_the_score_is_the_cosine_of_stems_with_the_best_line():
    posts = pl.Series(["The bridges are closing today", "bridge", "", "bridge closed"])
    articles = pl.Series(["Weather\nBridge closing after crash, police say", "bridge", "", "cake sale"])
    assert judge_scores(posts, articles, JudgeSettings()).to_list() == pytest.approx([2 / (3 * 5) ** 0.5, 0, 0, 0])


def test_a_shared_city_name_is_no_reaction():
    pairs = pl.DataFrame({"pair_id": ["p"], "post": "los angeles tacos", "title": "Los Angeles floods", "lead": ""})
    judged = judged_pairs(pairs, pl.DataFrame({"city_id": [5368361]}), {}, JudgeSettings())
    assert judged.select("judge_score", "relevant", "labelled_by").row(0) == (0, False, "model")


@pytest.mark.parametrize("labels", [1, 2])
def test_a_cross_encoder_can_judge(tmp_path, labels):
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    network = BertForSequenceClassification(BertConfig(vocab_size=5, num_labels=labels, **sizes))
    network.classifier.weight.data.zero_()
    network.classifier.bias.data.fill_(1)
    for part in (network, BertTokenizer()):
        part.save_pretrained(tmp_path)
    arguments = pl.Series(["a", "b"]), pl.Series(["c\nd", "e"]), JudgeSettings(model=str(tmp_path))
    if labels == 1:
        assert judge_scores(*arguments).to_list() == pytest.approx([0.731, 0.731], abs=1e-3)
    else:
        with pytest.raises(SettingsError, match="not a cross-encoder"):
            judge_scores(*arguments)


def test_scores_and_gaps():
    pairs = pl.DataFrame({"news_city": list("AAAABBCCCC"), "relevant": [bool(int(mark)) for mark in "1110100000"]})
    pairs = pairs.with_columns(encoder=pl.lit("e"), ranking=pl.lit("similarity"), post_city=pl.lit("A"))
    accounts = pl.DataFrame({"user_id": ["x", "silent"], "city": "A"})
    scores, gaps = reaction_scores(pairs, pl.LazyFrame({"user_id": ["x", "x"]}), accounts, 4)
    assert scores.select("score", "pairs").rows() == [(0.75, 4), (0.5, 2), (0, 4)]
    assert gaps.select("gap_to_mean", "gap_to_best", "accounts").rows() == [(0.5, 0.25, 1)]


def test_agreement_with_peoples_grades(shared_data):
    file, names = shared_data / "city-news" / "tweet-news.test.tsv", ["grade", "tweet", "headline"]
    rows = pl.read_csv(file, separator="\t", has_header=False, quote_char=None, new_columns=names)
    rows = rows.with_columns(plain(pl.col("tweet", "headline"))).filter(pl.col("headline").rank("dense") % 2 == 1)
    verdicts = judge_scores(rows["tweet"], rows["headline"], JudgeSettings()) >= threshold(JudgeSettings())
    assert (verdicts == (rows["grade"] >= 3)).mean() > 0.83
