"""The spots at which a document may lie: cells of a quadtree, fine where places are many or often named."""

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from geoloc_pipeline.documents.footprint.loops import Outlines
from geoloc_pipeline.geo.plane import Floats, Plane, Shapes

FINEST_KM = 0.06
DETAIL_KM = 0.015
DISC_KM = {"national_capital": 6.0, "city": 5.0, "borough": 3.0, "town": 1.2, "suburb": 0.7, "neighbourhood": 0.3}
SEEDS = 1_000_000
"""About the most points that lines, and polygons too, are broken into."""


def extents(places: pl.DataFrame, plane: Plane) -> Shapes:
    """The places' shapes on the plane. A district that is mapped as a point becomes a disc."""
    shapes = plane.shapes(places["geometry"])
    dots = (places["kind"] == "district").to_numpy() & (shapely.get_dimensions(shapes) == 0)
    km = places["category"].str.replace("^.*=", "").replace_strict(DISC_KM, default=DISC_KM["neighbourhood"])
    shapes[dots] = shapely.buffer(shapes[dots], km.to_numpy()[dots], quad_segs=4)
    return shapes


def lay_sites(shapes: Shapes, districts: NDArray[np.bool_], named: np.ndarray, most: int) -> pl.DataFrame:
    """At most so many sites over the places, given which are districts and how many documents name each.

    A site has x, y, size_km and `prior`: where texts are expected before any is read, which is where much is mapped.
    """
    parts, whole = _parts(shapes)
    local = _local(parts)
    xy, part = _seeds(parts[local])
    owner = whole[local][part]
    share = 1 / np.bincount(owner)[owner]
    # A street counts by its length, and a park no more than a shop. Districts fill in where nothing else is mapped.
    built = np.where(shapely.get_dimensions(parts[local])[part] == 1, 1, share) * np.where(districts[owner], 10, 1)
    interest = built / built.sum() + share * named[owner] / max(named.sum(), 1)
    cell, size_km = quadtree(xy, interest, most)
    seeds = np.bincount(cell)
    centres = np.stack([np.bincount(cell, axis) / seeds for axis in xy.T], axis=1)
    size_km = np.bincount(cell, size_km) / seeds
    prior = np.sqrt(np.bincount(cell, built)) * size_km
    return pl.DataFrame({"x": centres[:, 0], "y": centres[:, 1], "size_km": size_km, "prior": prior / prior.sum()})


def _parts(shapes: Shapes) -> tuple[Shapes, NDArray[np.intp]]:
    """Single points, lines and polygons, and the shape of each. A collection may hold multipart shapes."""
    members, owner = shapely.get_parts(shapes, return_index=True)
    parts, member = shapely.get_parts(members, return_index=True)
    return parts, owner[member]


def _local(shapes: Shapes) -> NDArray[np.bool_]:
    """False for the shapes that dwarf the map, such as the state whose border runs through a city's extract."""
    low, high = np.split(shapely.bounds(shapes), 2, axis=1)
    across = np.linalg.norm(np.ptp(np.quantile((low + high) / 2, [0.02, 0.98], axis=0, method="nearest"), axis=0))
    sizes = np.linalg.norm(high - low, axis=1)
    return np.asarray(sizes <= max(3 * across, 10 * np.median(sizes), 10))


def _seeds(shapes: Shapes) -> tuple[Floats, NDArray[np.intp]]:
    """Points spread evenly along lines and through polygons, with at least one a shape, and the shape of each."""
    dimensions = shapely.get_dimensions(shapes)
    lines, areas = np.flatnonzero(dimensions == 1), np.flatnonzero(dimensions == 2)

    lengths = shapely.length(shapes[lines])
    line, step, steps = _spread(lengths // max(FINEST_KM, lengths.sum() / SEEDS))
    along = shapely.line_interpolate_point(shapes[lines][line], (step + 0.5) / steps, normalized=True)

    low, high = np.split(shapely.bounds(shapes[areas]), 2, axis=1)
    boxes = (high - low).prod(axis=1)
    side = np.minimum(np.sqrt(boxes / max(FINEST_KM**2, boxes.sum() / SEEDS)) // 1, 40)
    area, step, _ = _spread(side**2)
    grid = low[area] + (np.stack(np.divmod(step, side[area]), axis=1) + 0.5) / side[area, None] * (high - low)[area]
    inside = shapely.contains_xy(shapes[areas][area], grid)

    xy = [shapely.get_coordinates(shapely.point_on_surface(shapes)), shapely.get_coordinates(along), grid[inside]]
    return np.concatenate(xy), np.concatenate([np.arange(len(shapes)), lines[line], areas[area[inside]]])


def _spread(counts: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """For each of so many slots an item: its item, its number within the item, and the item's count."""
    item = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
    return item, np.arange(len(item)) - np.searchsorted(item, item), counts[item]


def quadtree(xy: Floats, weight: Floats, most: int) -> tuple[NDArray[np.intp], Floats]:
    """Each point's cell and that cell's side. Cells are split in order of side times the root of their weight."""
    whole = ((xy - xy.min(axis=0)) / FINEST_KM).astype(np.int64)
    fine, point = np.unique(whole[:, 0] << 32 | whole[:, 1], return_inverse=True)
    levels = range(int(whole.max()).bit_length() + 1)
    keys = [(fine >> 32 >> level) << 32 | (fine & 0xFFFFFFFF) >> level for level in levels]
    nodes = [np.unique(key, return_index=True, return_inverse=True)[1:] for key in keys]
    priority = [np.sqrt(np.bincount(node[point], weight)) * 2.0**level for level, (_, node) in enumerate(nodes)]
    gains = [np.bincount(nodes[level][1][nodes[level - 1][0]]) - 1 for level in levels[1:]]

    ranked = np.concatenate([*priority[1:], [0]])
    order = np.argsort(-ranked, kind="stable")
    threshold = ranked[order][np.searchsorted(np.cumsum(np.concatenate([*gains, [most]])[order]), most)]
    leaf = np.sum([priority[level][nodes[level][1]] <= threshold for level in levels[1:]] or [0 * fine], axis=0)
    node = np.array([node for _, node in nodes])[leaf, np.arange(len(fine))]
    return np.unique(leaf << 32 | node, return_inverse=True)[1][point], FINEST_KM * 2.0 ** leaf[point]


def outline(shapes: Shapes, name: NDArray[np.integer]) -> Outlines:
    """The segments of each name's shapes, given each shape's name as a number. These are sorted, without gaps."""
    parts, owner = _parts(shapely.simplify(shapes, DETAIL_KM))
    named, areal = name[owner], shapely.get_dimensions(parts) == 2
    rings, polygon = shapely.get_rings(shapely.orient_polygons(parts[areal]), return_index=True)
    xy, path = shapely.get_coordinates(np.concatenate([parts[~areal], rings]), return_index=True)
    goes_on = np.append(path[1:] == path[:-1], False)
    first = np.flatnonzero(goes_on | (np.bincount(path)[path] == 1))
    segments = np.column_stack([xy[first], xy[first + goes_on[first]], path[first] >= (~areal).sum()])
    owner = np.concatenate([named[~areal], named[areal][polygon]])[path[first]]
    order = np.argsort(owner, kind="stable")
    return Outlines(segments[order], np.searchsorted(owner[order], np.arange(name.max() + 2)))
