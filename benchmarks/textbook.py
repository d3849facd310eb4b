"""MGFGCN built as its authors built it, as the baseline for speed.

Dense scikit-learn TF-IDF, networkx graphs, IGR by Python counters, DGL's GraphConv, and 200 epochs with a pass over
dev after each. It shares no code with geoloc. It restores its best checkpoint, which the authors' code does not.

    python benchmarks/textbook.py SPLITS.csv user_info.dev.gz user_info.test.gz
    python benchmarks/textbook.py --prepare-only --settings twitter-us SPLITS.csv user_info.gz
"""

import argparse
import copy
import csv
import gzip
import itertools
import json
import math
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import networkx as nx
import numpy as np
import Stemmer
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.metrics.pairwise import haversine_distances

WIDTH, EPOCHS = 200, 200
SETTINGS = {"geotext": (5120, 129, 5), "twitter-us": (20_000, 256, 15)}
"""The paper's keywords, regions and celebrity threshold."""
STEMMER = Stemmer.Stemmer("english")


def read(paths: list[Path]) -> dict[str, tuple[float, float, str]]:
    """Each account's lat, lon and text, from files in Rahimi's form."""
    accounts = {}
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8", errors="replace", newline="\n") as lines:
            for line in lines:
                user, lat, lon, text = line.rstrip("\n").split("\t", 3)
                accounts[user.lower()] = float(lat or "nan"), float(lon or "nan"), text
    return accounts


def graph_of(texts: dict[str, str], pattern: str, celebrity: int, hub: float) -> nx.Graph:
    """Accounts that name each other or share a neighbour that is no celebrity, each with a self-loop."""
    named = nx.Graph()
    named.add_nodes_from(texts)
    for user, text in texts.items():
        named.add_edges_from((user, handle.lower()) for handle in re.findall(pattern, text))
    named.remove_nodes_from([node for node in named if node not in texts and named.degree(node) > celebrity])
    graph = nx.Graph((user, user) for user in texts)
    for node in named:
        near = [other for other in (node, *named[node]) if other in texts]
        is_hub = node in texts and len(near) > hub + 1
        graph.add_edges_from(((node, other) for other in near) if is_hub else itertools.combinations(near, 2))
    return graph


def tokens(text: str) -> list[str]:
    """Base forms, without URLs, handles, emoji and stop words."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"https?://\S+|@\w+|&\w+;|'", "", text.lower()))
    return [STEMMER.stemWord(word) for word in words if word not in ENGLISH_STOP_WORDS]


def entropy(counts: Counter) -> float:
    """In bits."""
    total = counts.total()
    return -sum(count / total * math.log2(count / total) for count in counts.values() if count)


def keywords(documents: list[list[str]], regions: list[int], size: int) -> list[str]:
    """The terms of highest information gain ratio."""
    everyone, present = Counter(regions), defaultdict(Counter)
    for document, region in zip(documents, regions, strict=True):
        for term in set(document):
            present[term][region] += 1
    whole, ratios = entropy(everyone), {}
    for term, counts in present.items():
        share = counts.total() / len(regions)
        ratios[term] = (whole - share * entropy(counts) - (1 - share) * entropy(everyone - counts)) / whole
    return sorted(ratios, key=lambda term: (-ratios[term], term))[:size]


def errors_km(placed: np.ndarray, homes: np.ndarray) -> np.ndarray:
    """Pair by pair."""
    return 6371.0088 * haversine_distances(np.radians(placed), np.radians(homes)).diagonal()


def fit(
    features: np.ndarray,
    graphs: list[nx.Graph],
    rows: dict[str, list[int]],
    regions: list[int],
    centres: np.ndarray,
    homes: np.ndarray,
) -> np.ndarray:
    """The test accounts' errors."""
    import dgl
    import torch
    from torch import nn

    class Network(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            sizes = [features.shape[1], WIDTH] * 2
            self.convolutions = nn.ModuleList(dgl.nn.GraphConv(size, WIDTH) for size in sizes)
            self.after = nn.ModuleList(nn.Sequential(nn.PReLU(), nn.BatchNorm1d(WIDTH)) for _ in sizes)
            self.gate = nn.Sequential(nn.Linear(4 * WIDTH, WIDTH), nn.PReLU(), nn.Linear(WIDTH, WIDTH), nn.Sigmoid())
            self.dropout, self.classifier = nn.Dropout(0.8), nn.Linear(WIDTH, len(centres))

        def forward(self) -> torch.Tensor:
            a, b = (self.gcn(side) for side in range(2))
            gate = self.gate(torch.cat([a, b, (a - b).abs(), a * b], dim=1))
            return self.classifier(gate * a + (1 - gate) * b)

        def gcn(self, side: int) -> torch.Tensor:
            hidden = inputs
            for layer in (2 * side, 2 * side + 1):
                hidden = self.after[layer](self.convolutions[layer](linked[side], self.dropout(hidden)))
            return hidden

    def errors(split: str) -> np.ndarray:
        network.eval()
        with torch.no_grad():
            return errors_km(centres[network()[rows[split]].argmax(dim=1)], homes[rows[split]])

    torch.manual_seed(0)
    linked = [dgl.from_networkx(nx.convert_node_labels_to_integers(graph)) for graph in graphs]
    inputs, truth, network = torch.tensor(features, dtype=torch.float32), torch.tensor(regions), Network()
    adam, best, weights = torch.optim.Adam(network.parameters(), 0.001), -1.0, {}
    for _ in range(EPOCHS):
        network.train()
        adam.zero_grad()
        nn.functional.cross_entropy(network()[rows["train"]], truth).backward()
        adam.step()
        if (accuracy := (errors("dev") <= 161).mean()) > best:
            best, weights = accuracy, copy.deepcopy(network.state_dict())
    network.load_state_dict(weights)
    return errors("test")


def main() -> None:
    """Print the seconds of each part, and the test errors, as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--prepare-only", action="store_true")
    parser.add_argument("--settings", choices=SETTINGS, default="geotext")
    parser.add_argument("--hub", type=int, default=math.inf, help="an account with more neighbours makes no clique")
    options, start = parser.parse_args(), time.perf_counter()
    (size, count, celebrity), accounts = SETTINGS[options.settings], read(options.files)
    with options.splits.open() as file:
        split = {row["user_id"].lower(): row["split"] for row in csv.DictReader(file)}
    rows = {
        name: [row for row, user in enumerate(accounts) if split[user] == name] for name in ("train", "dev", "test")
    }
    homes, texts = np.array([home for *home, _ in accounts.values()]), {user: row[2] for user, row in accounts.items()}
    clusters = KMeans(count, random_state=0).fit(homes[rows["train"]])
    graphs = [graph_of(texts, pattern, celebrity, options.hub) for pattern in (r"@(\w+)", r"RT\s+@(\w+)")]
    documents = [tokens(text) for text in texts.values()]
    training, regions = [documents[row] for row in rows["train"]], clusters.labels_.tolist()
    tfidf = TfidfVectorizer(analyzer=list, vocabulary=keywords(training, regions, size), binary=True).fit(training)
    features = tfidf.transform(documents).toarray()
    result = {"preparing": time.perf_counter() - start, "edges": graphs[0].number_of_edges() - len(texts)}
    if not options.prepare_only:
        result["errors_km"] = fit(features, graphs, rows, regions, clusters.cluster_centers_, homes).tolist()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
