"""The `geoloc` command. Each subcommand imports what it needs, so that help and queries start at once."""

import logging
import os
import sys
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geoloc_pipeline.errors import GeolocError, SettingsError
from geoloc_pipeline.home import PROJECT_FILE, PROJECT_VARIABLE, collect_rarely, find_lake
from geoloc_pipeline.progress import log

if TYPE_CHECKING:
    from geoloc_pipeline.lake.store import Lake, Store
    from geoloc_pipeline.project import Project

app = typer.Typer(
    help="Infer where social-media accounts and texts are from. Commands act on the project in the current folder, "
    f"or in {PROJECT_VARIABLE}.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Dataset = Annotated[str, typer.Argument(help="A dataset of geoloc.toml.")]
Datasets = Annotated[list[str] | None, typer.Argument(help="Datasets of geoloc.toml. Default: all.")]

LEADERBOARD = """
    SELECT dataset || if(synthetic, ' (synthetic)', '') AS dataset, task, method,
        round(100 * acc_at_161, 1) AS "acc@161 %", round(coalesce(mean_km, mae_km), 1) AS mean_km,
        round(median_km, 1) AS median_km, round(100 * coverage, 1) AS "coverage %", n
    FROM leaderboard
"""


class Style(StrEnum):
    """How `sql` prints."""

    table = "table"
    csv = "csv"
    json = "json"


Format = Annotated[Style, typer.Option("--format", help="table shows up to 200 rows; the others, all.")]


def _project() -> "Project":
    from geoloc_pipeline.project import load_project

    project = load_project()
    # Steps and the UI's processes look for it after a change of folder.
    os.environ[PROJECT_VARIABLE] = str(project.root)
    return project


def _lake() -> "Lake":
    from geoloc_pipeline.lake.store import Lake

    return Lake(find_lake())


def _stores(names: list[str] | None) -> list["Store"]:
    stores = {store.name: store for store in _lake().stores()}
    if not stores or set(names or ()) - stores.keys():
        asked = ", ".join(name for name in names or () if name not in stores) or "yet"
        raise SettingsError(
            f"The lake has no dataset {asked}. It has: {', '.join(stores) or 'none; run `geoloc run`'}."
        )
    return [stores[name] for name in names or stores]


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to make the project.")] = Path()) -> None:
    """Start a project: a commented geoloc.toml and the Dagster files. Existing files are left alone."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (PROJECT_FILE, "dagster.yaml", "workspace.yaml", ".gitignore"):
        if (folder / name).exists():
            typer.echo(f"kept {folder / name}")
        else:
            (folder / name).write_bytes((files("geoloc_pipeline") / "templates" / name.lstrip(".")).read_bytes())
            typer.echo(f"wrote {folder / name}")
    typer.echo(f"Declare your data in {PROJECT_FILE}, or try the sample as it is: geoloc run")


@app.command()
def run(
    datasets: Datasets = None,
    select: Annotated[str | None, typer.Option(help="Only these assets, such as '*storm/mention_edges'.")] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Publish a model even if it is much worse.")] = False,
) -> None:
    """Bring datasets up to date, and print the leaderboard. Fresh tables are skipped."""
    from geoloc_pipeline.defs import launch

    project = _project()
    if unknown := set(datasets or ()) - project.datasets.keys():
        raise SettingsError(f"There is no dataset {', '.join(unknown)}; expected {', '.join(project.datasets)}.")
    chosen = {name: project.datasets[name] for name in datasets or project.datasets}
    result = launch.run(project.model_copy(update={"datasets": chosen}), select or "*", accept=accept)
    if not result.success:
        raise GeolocError("\n".join(launch.failures(result)))
    if any("metrics" in release.tables for store in _stores(None) if (release := store.published())):
        sql(LEADERBOARD)
    for store in _stores(None):
        if store.name in chosen and store.report.exists():
            typer.echo(f"Report: {store.report}")


@app.command()
def ui(port: Annotated[int, typer.Option(help="The port on 127.0.0.1.")] = 3000) -> None:
    """Open the Dagster UI. The nightly schedule runs for as long as this does."""
    from geoloc_pipeline.defs import launch

    launch.serve(_project(), port)


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL, such as 'FROM leaderboard'.")],
    style: Format = Style.table,
) -> None:
    """Query the published tables."""
    from geoloc_pipeline.lake.queries import connect, print_result

    print_result(connect(_lake()), query, style, sys.stdout)


@app.command()
def history(datasets: Datasets = None) -> None:
    """List releases, and the tables that each changed. The `versions` table has every version."""
    from rich.console import Console
    from rich.table import Table

    table = Table("dataset", "release", "published (UTC)", "run", "state", "changed tables", box=None)
    for store in _stores(datasets):
        before: dict[str, int] = {}
        for release in (releases := store.releases()):
            state = [f"restores {release.restores}"] * bool(release.restores)
            state += ["published", *["held"] * release.held] * (release is releases[-1])
            changed = [name for name, version in release.tables.items() if before.get(name) != version]
            when = release.published_at[:19].replace("T", " ")
            summary = ", ".join(changed) if len(changed) < len(release.tables) else f"all {len(changed)}"
            table.add_row(store.name, str(release.number), when, release.run_id[:8], ", ".join(state), summary)
            before = release.tables
    Console().print(table)


@app.command()
def restore(
    dataset: Dataset,
    release: Annotated[int | None, typer.Argument(help="A release that `geoloc history` lists.")] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Lift the hold, so that the next run publishes.")] = False,
) -> None:
    """Republish an earlier release, and hold it against later runs until --lift."""
    from geoloc_pipeline.lake import releases
    from geoloc_pipeline.lake.catalog import refresh_catalog
    from geoloc_pipeline.reports.writing import write_report

    if lift == (release is not None):
        raise SettingsError("Give either a release to restore, or --lift.")
    [store] = _stores([dataset])
    with store.writing():
        if release is None:
            releases.lift_hold(store)
            typer.echo(f"The next run publishes {dataset} again.")
        else:
            releases.restore(store, release)
            write_report(store)
            typer.echo(
                f"Release {release} of {dataset} is published, and held until `geoloc restore {dataset} --lift`."
            )
        refresh_catalog(store.lake)


@app.command()
def report(datasets: Datasets = None) -> None:
    """Write the HTML report on each dataset's published release, and print where it is."""
    from geoloc_pipeline.reports.writing import write_report

    for store in _stores(datasets):
        if datasets or store.published():
            typer.echo(write_report(store))


@app.command()
def locate(
    dataset: Dataset,
    file: Annotated[
        Path | None, typer.Argument(help="Posts of new accounts; friendships if the dataset has no posts.")
    ] = None,
    friends: Annotated[Path | None, typer.Option(help="Their friendships: user_id, friend_id.")] = None,
    text: Annotated[str | None, typer.Option(help="Place this one text instead.")] = None,
    style: Format = Style.table,
) -> None:
    """Place new accounts, or a text, with a dataset's published model."""
    import duckdb

    from geoloc_pipeline.lake.queries import print_result
    from geoloc_pipeline.locate import locate_accounts, locate_text

    if (text is None) == (file is None and friends is None):
        raise SettingsError("Give either a file of accounts, or --text.")
    placed = locate_accounts(dataset, file, friends) if text is None else locate_text(dataset, text)
    print_result(duckdb.connect().register("placed", placed), "FROM placed", style, sys.stdout)


@app.command()
def export(
    dataset: Dataset,
    table: Annotated[str, typer.Argument(help="reaction_pairs, or a table with a shape or with lat and lon.")],
    file: Annotated[Path, typer.Argument(help="A new .geojson or .parquet file; for pairs to mark, .xlsx or .csv.")],
    top: Annotated[int | None, typer.Option(min=1, help="Pairs to export for each two cities.")] = None,
) -> None:
    """Write places for a GIS, or the top pairs of posts and articles as a spreadsheet to mark."""
    from geoloc_pipeline.reports.exporting import export_table

    [store] = _stores([dataset])
    typer.echo(f"Wrote {export_table(store, table, file, top):,} rows to {file}")


@app.command()
def experiment(
    names: Annotated[list[str] | None, typer.Argument(help="Experiments of geoloc.toml. Default: all.")] = None,
) -> None:
    """Run sweeps and ablations into `experiments.results`. Finished trials are not run again."""
    from geoloc_pipeline.defs.experiments import run_experiments

    typer.echo(f"Report: {run_experiments(_project(), names or ())}")


@app.command()
def prune(
    datasets: Datasets = None,
    keep: Annotated[int | None, typer.Option(min=1, help="Releases to keep. Default: keep_releases, or 5.")] = None,
    spare_days: Annotated[float | None, typer.Option(min=0, help="Default: spare_days of geoloc.toml.")] = None,
) -> None:
    """Delete old releases, and every file that no kept release needs."""
    from geoloc_pipeline.lake import pruning
    from geoloc_pipeline.lake.catalog import refresh_catalog

    project = _project()
    for store in _stores(datasets):
        with store.writing():
            days = project.spare_days if spare_days is None else spare_days
            dropped, freed = pruning.prune(store, keep or project.keep_releases or 5, days)
        typer.echo(
            f"{store.name}: dropped {dropped} releases, kept {len(store.releases())}, freed {freed / 1e6:,.1f} MB"
        )
    refresh_catalog(_lake())


@app.command()
def forget(
    users: Annotated[list[str], typer.Argument(help="Ids or handles.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Erase accounts from the lake and its history, and keep them out of later runs."""
    from geoloc_pipeline.lake import erasing
    from geoloc_pipeline.lake.catalog import refresh_catalog
    from geoloc_pipeline.lake.forgotten import Forgotten
    from geoloc_pipeline.reports.writing import write_report

    lake, stores = _lake(), _stores(None)
    names = erasing.all_names(stores, users)
    affected = [store.name for store in stores if erasing.holds(store, Forgotten.of(lake).including(names))]
    typer.echo(f"{len(names)} ids and handles will be kept out of all later runs. The raw files still hold them.")
    if affected:
        typer.echo(
            f"In {', '.join(affected)}, their rows and mentions will be erased, all earlier releases deleted for good, "
            "and the models retired until the next run."
        )
    else:
        typer.echo("No dataset holds them now.")
    if not yes:
        typer.confirm("Go on?", abort=True)
    for store in erasing.forget(lake, names):
        if store.published():
            write_report(store)
    refresh_catalog(lake)
    typer.echo("Done." + " `geoloc run` trains the models again." * bool(affected))


def main() -> None:
    """Run a command. A failure that the user can mend prints its message and exits with 1."""
    collect_rarely()
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except (GeolocError, OSError) as error:
        typer.secho(f"Error: {error}", fg="red", err=True)
        sys.exit(1)
