import re

import numpy as np
import pytest
import shapely

from geoloc_pipeline.reports import maps

SCENES = {
    "one metro": ([(41.88, -87.63)], (41.8, -88.0), (41.9, -87.3), 3),
    "one country": ([(48.86, 2.35), (43.3, 5.37), (48.39, -4.49)], (46.5, 2.5), (45.5, -3.5), 25),
    "the antimeridian": ([(-36.85, 174.76), (-13.83, -171.77), (-18.14, 178.44)], (-17.8, 178.0), (-25, -179), 70),
    "both shores of it": ([(64.73, 177.51), (64.5, -165.41)], (66.0, -175.0), (63.5, -178.0), 30),
    "the world": ([(35.7, 139.7), (51.5, -0.1), (37.8, -122.4), (-34.6, -58.4), (-26.2, 28)], (0, 25), (0, -30), 360),
}


def rings(path):
    numbers = (np.array(re.findall(r"-?\d+", part), int) for part in path.split("M")[1:])
    return [shapely.Polygon(own.reshape(-1, 2).cumsum(axis=0)) for own in numbers if len(own) >= 8]


@pytest.mark.parametrize(("places", "land", "water", "widest"), SCENES.values(), ids=SCENES)
def test_a_view_holds_its_places_and_tells_land_from_water(places, land, water, widest):
    places = np.array(places)
    view = maps.View.around(places, np.ones(len(places)), 120)
    assert view.place(places)[1].all()
    assert view.span <= widest
    drawn = maps.land(view)
    assert len(drawn) < 150_000
    shores = rings(re.search(r'class="land" d="(.*?)"', drawn)[1])
    xy, seen = view.place(np.array([land, water], float))
    assert seen.all()
    assert [shapely.contains_xy(shores, *point).sum() % 2 for point in xy] == [1, 0]


def test_a_stray_place_does_not_shrink_the_rest():
    places = np.array([(40.7, -74.0), (34.1, -118.2), (35.7, 139.7)])
    view = maps.View.around(places, np.array([600, 400, 6]), 120)
    assert view.place(places)[1].tolist() == [True, True, False]


def test_a_place_near_the_pole_is_in_view():
    places = np.array([(78.22, 15.63), (-77.85, 166.68)])
    assert all(maps.View.around(place[None], np.ones(1), 120).place(place[None])[1].all() for place in places)


def test_a_label_that_has_no_room_is_left_out():
    view = maps.View(0, 0, 10, 800)
    drawn = maps.labels(
        view, np.array([[500.0, 400], [505, 402], [900, 400]]), np.zeros(3), ["first", "second", "third"]
    )
    assert re.findall(r">(\w+)</text>", drawn) == ["first", "third"] * 2
