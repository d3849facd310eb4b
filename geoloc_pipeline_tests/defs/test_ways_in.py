"""The UI, the schedule and Dagster's own command line, each for real."""

import re
import shutil
import socket
from contextlib import chdir
from pathlib import Path

import dagster as dg
import pytest

REPOSITORY = Path(__file__).parents[2]


def history(project):
    with chdir(project.root), dg.DagsterInstance.from_config(str(project.root / ".dagster")) as instance:
        return instance.get_runs()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_dagster_asset_materialize_needs_no_config_and_keeps_history(towns):
    shutil.copy(REPOSITORY / "dagster.yaml", towns.root)
    towns.command("init")
    arguments = "asset", "materialize", "--select", "*"
    towns.write({"posts2.csv": "user_id,text\nnewcomer,hello\n"})
    assert towns.command(*arguments, program="dagster").returncode == 0
    assert len(towns.table("towns.accounts")) == 121
    towns.write({"homes.csv": "user_id,lat,lon\n90000001,0,0\n"})
    assert towns.command(*arguments, program="dagster").returncode != 0
    assert [run.status.value for run in history(towns)] == ["FAILURE", "SUCCESS"]


def test_the_repositorys_dagster_files_are_those_that_init_writes():
    for name in ("dagster.yaml", "workspace.yaml"):
        assert (REPOSITORY / name).read_text() == (REPOSITORY / "geoloc_pipeline" / "templates" / name).read_text()


def test_the_ui_materialises_an_asset_and_its_daemon_rebuilds_by_night(towns, background, free_port, eventually):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    towns.edit("geoloc.toml", "[datasets", 'nightly = "* * * * *"\n[datasets')
    towns.write({"posts2.csv": "user_id,text\nnewcomer,hello\n"})
    background("geoloc", "ui", "--port", free_port, cwd=towns.root)
    eventually(lambda: listening(free_port))

    def finished(scheduled):
        return [r for r in history(towns) if r.is_finished and ("dagster/schedule_name" in r.tags) == scheduled]

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(120_000)
        page.route("**/*", lambda route: route.continue_() if "//127.0.0.1" in route.request.url else route.abort())
        page.goto(f"http://127.0.0.1:{free_port}/locations/geoloc/asset-groups/towns")
        expect(page.get_by_text("mention_edges").first).to_be_visible(timeout=120_000)
        page.goto(f"http://127.0.0.1:{free_port}/assets/towns/raw_posts")
        expect(page.get_by_text("towns.raw_posts").first).to_be_visible(timeout=120_000)
        with page.expect_response(re.compile("LaunchPipelineExecution")):
            page.get_by_role("button", name=re.compile("Materialize$")).click()
        [clicked] = eventually(lambda: finished(scheduled=False))
        assert (clicked.is_success, clicked.asset_selection) == (True, {dg.AssetKey(["towns", "raw_posts"])})
        page.reload()
        expect(page.get_by_text("481").first).to_be_visible(timeout=120_000)

    assert eventually(lambda: finished(scheduled=True))[0].is_success
    assert len(towns.table("towns.accounts")) == 121
