import json

import geopandas
import polars as pl
import pytest

from geoloc_pipeline.errors import SettingsError
from geoloc_pipeline.lake.releases import publish
from geoloc_pipeline.lake.store import Lake
from geoloc_pipeline.lake.tables import commit, write_part
from geoloc_pipeline.reports.exporting import export_table

SHAPES = {
    "places": {"Point", "LineString", "Polygon"},
    "areas": {"Polygon"},
    "regions": {"Polygon"},
    "place_counts": {"Point"},
    "accounts": {"Point"},
    "document_locations": {"Point"},
    "posts": set(),
}


@pytest.mark.parametrize("ending", [".geojson", ".parquet"])
@pytest.mark.parametrize("table", SHAPES)
def test_a_gis_reads_every_row_back(full, tmp_path, table, ending):
    rows, file = full.table(f"towns.{table}"), tmp_path / "new" / f"{table}{ending}"
    assert export_table(full.lake.store("towns"), table, file, None) == len(rows)
    read = (geopandas.read_file if ending == ".geojson" else geopandas.read_parquet)(file)
    assert len(read) == len(rows)
    assert read.crs.equals("EPSG:4326", ignore_axis_order=True)
    assert {kind.removeprefix("Multi") for kind in read.geom_type.dropna()} == SHAPES[table]
    assert set(rows.columns) - {"hull"} <= set(read.columns)
    if SHAPES[table] == {"Point"}:
        assert read.geometry.x.tolist() == pytest.approx(rows["lon"].to_numpy().tolist(), nan_ok=True)


def test_ids_stay_text_and_whole_numbers_whole(full, tmp_path):
    done = full.command("export", "towns", "user_locations", str(tmp_path / "a.geojson"))
    assert done.stdout.startswith(f"Wrote {len(full.table('towns.user_locations'))} rows"), done.stderr
    fields = pl.DataFrame(row["properties"] for row in json.loads((tmp_path / "a.geojson").read_text())["features"])
    assert (fields["user_id"].dtype, fields["city_id"].dtype) == (pl.String, pl.Int64)


def test_pairs_go_to_the_sheet_for_marking(tmp_path):
    store, texts = Lake(tmp_path / "lake").store("news"), dict.fromkeys(("post", "title", "lead", "labelled_by"), "x")
    pairs = pl.LazyFrame({"pair_id": ["a", "b"], "rank": [2, 1], "relevant": True, "judge_verdict": True, **texts})
    version = commit(store, "reaction_pairs", ("", {}), [write_part(store, "reaction_pairs", pairs)], "run", {})
    publish(store, {"reaction_pairs": version.number}, "run", synthetic=False)
    assert export_table(store, "reaction_pairs", tmp_path / "marks.csv", 1) == 1
    assert pl.read_csv(tmp_path / "marks.csv")["pair_id"].to_list() == ["b"]


@pytest.mark.parametrize(
    ("table", "name", "top", "message"),
    [
        ("places", "old.geojson", None, "exists"),
        ("places", "new.shp", None, "must end in"),
        ("places", "new.geojson", 5, "--top is for"),
        ("metrics", "new.geojson", None, "These can be: accounts, "),
        ("reaction_pairs", "new.xlsx", None, "no published table"),
    ],
)
def test_a_refusal_writes_nothing(full, tmp_path, table, name, top, message):
    (tmp_path / "old.geojson").write_text("mine")
    with pytest.raises(SettingsError, match=message):
        export_table(full.lake.store("towns"), table, tmp_path / name, top)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.geojson": "mine"}
