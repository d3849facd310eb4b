"""The friend graph, NGSI and its baselines."""

from geoloc_pipeline.steps.step import Topic

TOPIC = Topic(stages=lambda _: ())
