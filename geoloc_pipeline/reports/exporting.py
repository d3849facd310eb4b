"""Published tables as files for other programs: GeoJSON and GeoParquet for a GIS, and the sheet of pairs to mark."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from geoloc_pipeline.errors import SettingsError
from geoloc_pipeline.lake.store import Store
from geoloc_pipeline.lake.tables import Published
from geoloc_pipeline.reports.marks import write_marks_sheet

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

PAIRS = "reaction_pairs"
GEOJSON, GEOPARQUET = (".geojson", ".json"), (".parquet", ".geoparquet")


def export_table(store: Store, table: str, file: Path, top: int | None) -> int:
    """Write a published table to a new file, in the format that its ending names. Returns the rows written.

    A row with no place is kept, with no geometry, so that counts still add up.
    """
    tables = Published(store)
    if table not in tables or not _exportable(table, tables[table]):
        able = ", ".join(sorted(name for name in tables if _exportable(name, tables[name]))) or "none"
        raise SettingsError(f"{store.name} has no published table {table} to export. These can be: {able}.")
    if table == PAIRS:
        return write_marks_sheet(tables[table].collect(), file, top)
    if top is not None:
        raise SettingsError(f"--top is for {PAIRS} only.")
    if file.suffix.lower() not in GEOJSON + GEOPARQUET:
        raise SettingsError(f"{file.name}: the name must end in .geojson or .parquet.")
    if file.exists():
        raise SettingsError(f"{file} exists, and is left alone. Choose another name.")

    rows, content = tables[table].collect(), io.BytesIO()
    if file.suffix.lower() in GEOPARQUET:
        _features(rows).to_parquet(content, index=False)
    else:
        options = {"RFC7946": "YES"}  # Cuts shapes at the antimeridian, and winds rings as the standard asks.
        _features(rows).to_file(content, driver="GeoJSON", layer=table, index=False, layer_options=options)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("xb") as new:
        try:
            new.write(content.getbuffer())
            new.flush()
        except BaseException:
            file.unlink()
            raise
    return len(rows)


def _exportable(table: str, rows: pl.LazyFrame) -> bool:
    columns = rows.collect_schema()
    located = columns.get("geometry") == pl.Binary or columns.get("lat") == columns.get("lon") == pl.Float64
    return table == PAIRS or (located and not table.startswith("raw_"))


def _features(rows: pl.DataFrame) -> "GeoDataFrame":
    import geopandas
    import shapely

    if rows.schema.get("geometry") == pl.Binary:
        shapes = shapely.from_wkb(rows["geometry"].to_numpy())
    else:
        shapes = shapely.points(rows.select("lon", "lat").to_numpy())
        shapes[rows["lat"].is_null().to_numpy()] = None
    if "hull" in rows.columns and "region" in rows.columns:
        shapes = shapely.from_wkt(rows["hull"].to_numpy())
        rows = rows.drop("hull")
    # A GIS has no good use for a list.
    fields = rows.drop("geometry", strict=False).with_columns(pl.col(pl.List(pl.String)).list.join("; "))
    return geopandas.GeoDataFrame(fields.to_pandas(use_pyarrow_extension_array=True), geometry=shapes, crs="OGC:CRS84")
