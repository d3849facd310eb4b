"""How strongly each city's accounts react to each city's news."""

import polars as pl

from geoloc_pipeline.geo.regions import MIN_GROUP
from geoloc_pipeline.reports.page import MISSING, Cell, Section, Table, percent
from geoloc_pipeline.reports.results import Results

CITIES = 12
RANKINGS = {"similarity": "similarity alone", "distinctness": "similarity and local interest"}


def news(results: Results) -> Section | None:
    """A heat map for each encoder and ranking."""
    if not results.has("reaction_scores", "reaction_gaps"):
        return None
    large = results.tables["reaction_gaps"].filter(pl.col("accounts") >= MIN_GROUP).select("post_city", "accounts")
    ranked = large.unique().sort("accounts", "post_city", descending=[True, False]).collect()
    cities = sorted(ranked["post_city"].head(CITIES))
    scores = results.tables["reaction_scores"].filter(
        pl.col("post_city").is_in(cities), pl.col("news_city").is_in(cities)
    )
    rows = scores.sort("encoder", "ranking", descending=[False, True]).collect()
    intro = (
        "Each city's posts are paired with each city's articles, and the closest pairs are judged: is the post about "
        "the article? If people react most to their own city's news, the diagonal is darkest. Verdicts are "
        "model-labelled, except for your own marks."
    )
    if judge := results.scores("news").get("judge"):
        intro += f" The model agrees with {percent(judge['agreement'].value)} of your {judge['agreement'].n:,} marks."
    if len(ranked) > CITIES:
        intro += f" The {CITIES} cities with most accounts are shown."
    darkest = rows["score"].to_numpy().max(initial=0.01)
    groups = rows.partition_by("encoder", "ranking", as_dict=True)
    tables = [_heat_map(own, encoder, ranking, cities, darkest) for (encoder, ranking), own in groups.items()]
    return Section("News", "Reactions to local news", intro, tables)


def _heat_map(scores: pl.DataFrame, encoder: str, ranking: str, cities: list[str], darkest: float) -> Table:
    cells = {
        (posts, articles): Cell(f"{score:.0%}", shade=score / darkest, marked=posts == articles)
        for posts, articles, score in scores.select("post_city", "news_city", "score").iter_rows()
    }
    rows = [[posts, *(cells.get((posts, articles), MISSING) for articles in cities)] for posts in cities]
    caption = (
        f"Rows: the accounts' city. Columns: the news's. Share of the top {scores['top_n'][0]:,} pairs, or of all "
        "where there are fewer, that are reactions."
    )
    if ranking == "distinctness":
        caption += " Local interest is worked out from the accounts' city, so it cannot serve to predict it."
    return Table(f"{encoder}, by {RANKINGS[ranking]}", caption, ["", *cities], rows, wide=len(cities) > 5)
