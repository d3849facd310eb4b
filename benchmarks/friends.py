"""NGSI and its baselines on Brightkite-US: accuracy, the filter's effect, time and peak memory.

python benchmarks/friends.py [--ablations] [--repeatable]
"""

import argparse
import io
from pathlib import Path

import polars as pl
from harness import data, measure, print_table, scratch_project

METHODS = ["ngsi", "findme", "friendly", "spot_tightness", "spot_energy", "slp", "sslp", "deepwalk_mlp", "gcn_lp"]
METRICS = ["acc_at_state", "acc_at_161", "mean_km", "median_km", "coverage"]
PAPER = "ngsi = { spread_homes = false, weight_decay = 0.0003, learning_rate = 0.05 }"
ABLATIONS = {
    "no filter": ("ngsi", "ngd = { threshold = -1 }"),
    "filter by city": ("ngsi", 'ngd = { level = "city" }'),
    "filter by state, guard_degree = 3": ("ngsi", "ngd = { guard_degree = 3 }"),
    "filter by city, guard_degree = 3": ("ngsi", 'ngd = { level = "city", guard_degree = 3 }'),
    "likeliest class": ("ngsi", 'ngsi = { answer = "likeliest" }'),
    "city classes": ("ngsi", 'ngsi = { classes = "city" }'),
    "state classes": ("ngsi", 'ngsi = { classes = "state" }'),
    "vectors only": ("ngsi", PAPER),
    "vectors only, no filter": ("ngsi", PAPER + "\nngd = { threshold = -1 }"),
    "2 walks, 64 dimensions": ("ngsi", "deepwalk.walks = 2\ndeepwalk.dimensions = 64"),
    "sslp, min_closeness = 0.1": ("sslp", "sslp = { min_closeness = 0.1 }"),
}


def project(methods: list[str], settings: str = "") -> str:
    """The geoloc.toml of Brightkite-US."""
    folder = (data() / "brightkite").as_posix()
    workers = "deepwalk.workers = 1" if arguments.repeatable else ""
    return f"""
[datasets.brightkite]
friends = "{folder}/loc-brightkite_edges.txt.gz"
homes = "{folder}/Brightkite_userLocations.txt"
splits = "{folder}/splits.csv"
methods = {methods}

[datasets.brightkite.settings]
accounts = {{ only_listed = true }}
{workers}
{settings}
"""


def query(root: Path, sql: str) -> pl.DataFrame:
    """The result of a query on the lake."""
    return pl.read_csv(io.StringIO(measure(["geoloc", "sql", sql, "--format", "csv"], root).output))


def scores(root: Path) -> list[list[object]]:
    """A row for each method: METRICS on linked test accounts, then Acc@161 on dev and on the common accounts."""
    found = {
        row[:4]: row[4]
        for row in query(root, "SELECT method, split, subset, metric, value FROM brightkite.metrics").rows()
    }
    cells = [
        *(("test", "linked", metric) for metric in METRICS),
        ("dev", "linked", "acc_at_161"),
        ("test", "common", "acc_at_161"),
    ]
    return [
        [method, *(found[method, *cell] * (1 if cell[2].endswith("km") else 100) for cell in cells)]
        for method in METHODS
        if (method, *cells[0]) in found
    ]


def homophily(root: Path) -> pl.DataFrame:
    """The scored fit's shares, in percent."""
    shares = query(root, "SELECT * EXCLUDE fit FROM brightkite.homophily WHERE fit = 'scored'")
    return shares.with_columns(pl.col("same_state", "same_city") * 100)


def main() -> None:
    """Print the tables."""
    header = [*METRICS, "acc@161, dev", "acc@161, common"]
    with scratch_project(project(METHODS)) as root:
        run = measure(["geoloc", "run"], root)
        print_table(["method", *header], scores(root))
        print_table(["seconds", "peak GiB (target: under 4)"], [[run.seconds, run.peak_gib]])
        shares = homophily(root)
        print_table(shares.columns, shares.rows())
        if arguments.ablations:
            rows = []
            for name, (method, settings) in ABLATIONS.items():
                (root / "geoloc.toml").write_text(project([method], settings))
                # Some variants are worse on purpose.
                measure(["geoloc", "run", "--accept"], root)
                rows.append([name, *scores(root)[0][1:-1], "", ""])
                if method == "ngsi":
                    rows[-1][-2:] = homophily(root).filter(subset="known", graph="removed")["links", "same_city"].row(0)
            print_table(["variant", *header[:-1], "links removed", "same_city"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablations", action="store_true", help="also run NGSI with parts changed")
    parser.add_argument("--repeatable", action="store_true", help="run DeepWalk on one thread, so that figures repeat")
    arguments = parser.parse_args()
    main()
