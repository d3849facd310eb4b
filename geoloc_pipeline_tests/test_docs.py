"""The manual's examples run, on the demo's dataset under the name that the manual uses."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest

from geoloc_pipeline.lake.queries import connect

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.fixture(scope="module")
def demo(make_project):
    project = make_project((REPOSITORY / "geoloc.toml").read_text().replace("datasets.sample", "datasets.storm"))
    project.run()
    return project


def test_the_demo_covers_all_three_tasks_and_says_that_it_is_synthetic(demo):
    board = demo.table("leaderboard")
    assert {"fusion", "mgfgcn", "ngsi", "news", "footprint"} == set(board["method"])
    assert board["synthetic"].all()
    assert len(demo.table("storm.reaction_scores")) > 0


def test_example_queries_give_rows(demo):
    queries = [
        query for page in PAGES for block in blocks(page, "sql") for query in block.split(";\n") if query.strip()
    ]
    assert len(queries) >= 7
    with connect(demo.lake) as connection:
        for query in queries:
            assert connection.sql(query).fetchall(), query


def test_python_examples_run(demo, monkeypatch):
    monkeypatch.chdir(demo.root)
    names = {}
    exec("\n".join(blocks(REPOSITORY / "docs/queries.md", "python")), names)
    assert len(names["accounts"]) == 1500
    assert len(names["links"]) > len(demo.table("storm.mention_edges"))


def test_generated_pages_are_current():
    for name, text in runpy.run_path(str(REPOSITORY / "docs/generate.py"))["pages"]().items():
        assert (REPOSITORY / "docs" / name).read_text() == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_parse(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "toml"):
        assert tomllib.loads(block)
