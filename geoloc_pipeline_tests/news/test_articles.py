from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from geoloc_pipeline.errors import InputError, SettingsError
from geoloc_pipeline.lake.schemas.news import RawNews
from geoloc_pipeline.news.articles import first_sentences, make_articles
from geoloc_pipeline.news.cities import audience
from geoloc_pipeline.news.posts import plain, reacting_posts
from geoloc_pipeline.news.settings import ArticleSettings

NOON = datetime(2020, 3, 1, 12, tzinfo=UTC)


def articles(*rows, meanings=None, **settings):
    filled = [{"file": "news", "line": line, "published_at": NOON} | row for line, row in enumerate(rows)]
    return make_articles(
        pl.DataFrame(filled, schema=RawNews.create_empty().schema), ArticleSettings(**settings), meanings or {}
    )


def cities_by_title(*rows, **settings):
    return dict(articles(*rows, **settings).select("title", "city").rows())


def test_an_article_gets_the_city_that_it_names_often_enough():
    assert cities_by_title(
        {"title": "given", "city": "Seattle", "text": "Austin " * 9},
        {"title": "Austin", "text": "AUSTIN, Austin's ATX. " + "Filler. " * 20 + "Austin Seattle"},
        {"title": "too few", "text": "Austin " * 4 + "Austinite exhausting"},
        {"title": "tie", "text": "Austin Seattle " * 5},
        {"title": "from the column", "text": "Seattle " * 5},
        {"title": "short name", "text": "New York, " * 5},
        cities={"Austin": ["ATX"], "NYC": []},
    ) == {
        "given": "Seattle",
        "Austin": "Austin",
        "too few": None,
        "tie": None,
        "from the column": "Seattle",
        "short name": "New York City",
    }


def test_an_ambiguous_city_must_be_listed():
    row = {"title": "Snow", "city": "Portland"}
    with pytest.raises(InputError, match=r"Oregon.*Maine.*settings\.articles"):
        articles(row)
    with pytest.raises(SettingsError, match="ambiguous"):
        articles(row, cities=["Portland"])
    assert articles(row, cities=["Portland, ME"])["city_id"].to_list() == [4975802]
    assert articles(row, meanings={"portland": "Portland, OR"})["city_id"].to_list() == [5746545]


def test_cities_of_one_name_are_told_apart_and_unknown_ones_are_reported(caplog):
    rows = [{"title": city, "city": city} for city in ("Portland, OR", "Portland, ME", "Xyzzyx")]
    assert cities_by_title(*rows) == {
        "Portland, OR": "Portland, Oregon",
        "Portland, ME": "Portland, Maine",
        "Xyzzyx": None,
    }
    assert "Xyzzyx" in caplog.text


def test_same_day_repeats_are_dropped():
    kept = articles(
        {"article_id": "later", "title": "SNOW falls!", "city": "Austin", "published_at": NOON + timedelta(hours=11)},
        {"article_id": "first", "title": "Snow falls", "city": "Austin"},
        {"article_id": "no city", "title": "Snow falls"},
        {"article_id": "next day", "title": "Snow falls", "city": "Austin", "published_at": NOON + timedelta(hours=12)},
        {"article_id": "elsewhere", "title": "Snow falls", "city": "Seattle"},
    )
    assert set(kept["article_id"]) == {"first", "next day", "elsewhere"}


def test_an_edited_item_replaces_the_earlier_one():
    assert cities_by_title({"article_id": "1", "title": "Sonw"}, {"article_id": "1", "title": "Snow"}) == {"Snow": None}


def test_no_news_is_no_fault():
    assert articles().is_empty()


def test_sentences():
    text = (
        'Dr. Lee of the U.S. Army paid $3.50 at 5 p.m. Friday. "Why?" she asked.\n\nA heading\n\nOne\nline! Cut. Cut.'
    )
    assert pl.select(first_sentences(pl.lit(text), 4)).item().split("\n") == [
        "Dr. Lee of the U.S. Army paid $3.50 at 5 p.m. Friday.",
        '"Why?" she asked.',
        "A heading",
        "One line!",
    ]
    assert articles({"title": "Long", "text": "One more. " * 30})["text"].item().count("more") == 10


def test_plain_text():
    text = "RT @ann: @bo.bsky.social #Snow &amp; ice 👍🏽🇺🇸 at gate #5 https://t.co/x #cold #brr"
    assert pl.select(plain(pl.lit(text))).item() == "Snow & ice at gate #5"


def test_short_undated_and_untimely_posts_are_left_out():
    hours = {"kept": 1, "early": -1, "late": 49, "undated": None}
    rows = [(name, hour and NOON + timedelta(hours=hour), "one two three four five") for name, hour in hours.items()]
    rows += [
        rows[0],
        ("short", NOON, "one two three four 🙂 #five"),
        ("unspaced", NOON, "東京で大雪が降って電車が止まった"),
    ]
    posts = pl.LazyFrame(rows, schema=["user_id", "created_at", "text"], orient="row")
    kept = reacting_posts(posts, articles({"title": "Snow", "city": "Austin"}), 2, 5)
    assert kept["user_id"].to_list() == ["unspaced", "kept"]


def test_an_accounts_city_is_the_news_city_of_its_home_or_its_metro():
    news = articles({"title": "a", "city": "Boston"}, {"title": "b", "city": "Austin"})
    homes = [("centre", 30.27, -97.74), ("suburb", 42.375, -71.106), ("far", 39.74, -104.99)]
    found = audience(pl.DataFrame(homes, ["user_id", "lat", "lon"], orient="row"), news)
    assert dict(found.rows()) == {"centre": "Austin", "suburb": "Boston"}
