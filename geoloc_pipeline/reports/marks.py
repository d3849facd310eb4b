"""The sheet in which users mark whether each top pair is a reaction."""

import io
from pathlib import Path

import polars as pl

from geoloc_pipeline.errors import SettingsError

WIDTHS = {"pair_id": 24, "relevant": 10, "post": 60, "title": 45, "lead": 60, "model_labelled": 16}
MAX_CHARACTERS = 2000
FORMULA_START = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20])"


def write_marks_sheet(pairs: pl.DataFrame, path: Path, top: int | None = None) -> int:
    """Write the pairs of `reaction_pairs`, each once and the best first, as .xlsx or .csv. Returns how many.

    `top` keeps that many of each ranking. The sheet names no account and no city, so that neither sways a mark.
    """
    write = {".xlsx": _workbook, ".csv": _csv}.get(path.suffix.lower())
    if write is None:
        raise SettingsError(f"{path.name}: the sheet's name must end in .xlsx or .csv.")
    sheet = (
        (pairs if top is None else pairs.filter(pl.col("rank") <= top))
        .sort("rank", "pair_id")
        .unique("pair_id", keep="first", maintain_order=True)
        .with_columns(
            pl.col("post", "title", "lead").str.head(MAX_CHARACTERS),
            relevant=pl.when(labelled_by="user").then(_yes_or_no("relevant")),
            model_labelled=_yes_or_no("judge_verdict"),
        )
        .select(*WIDTHS)
    )
    content = write(sheet)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise SettingsError(f"{path} exists and may hold marks, so it is left alone. Choose another name.") from None
    except OSError as error:
        raise SettingsError(f"{path} cannot be written: {error.strerror}.") from None
    return len(sheet)


def _yes_or_no(column: str) -> pl.Expr:
    return pl.when(column).then(pl.lit("yes")).otherwise(pl.lit("no"))


def _csv(sheet: pl.DataFrame) -> bytes:
    """CSV has no types, so text that a spreadsheet would run gets a leading apostrophe."""
    out = io.BytesIO()
    sheet.select(pl.all().str.replace(FORMULA_START, "'$1")).write_csv(out, include_bom=True, quote_style="always")
    return out.getvalue()


def _workbook(sheet: pl.DataFrame) -> bytes:
    from xlsxwriter import Workbook

    out = io.BytesIO()
    with Workbook(out, {"in_memory": True}) as book:
        page, text = book.add_worksheet("pairs"), book.add_format({"text_wrap": 1, "valign": "top", "num_format": "@"})
        for column, (name, width) in enumerate(WIDTHS.items()):
            page.set_column(column, column, width, text)
            # The general `write` would make formulas and links of some texts.
            for row, value in enumerate([name, *sheet[name]]):
                if value:
                    page.write_string(row, column, value)
        page.data_validation(1, 1, max(len(sheet), 1), 1, {"validate": "list", "source": ["yes", "no"]})
        page.freeze_panes(1, 2)
    return out.getvalue()
