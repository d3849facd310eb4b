"""Places, mentions of them, and the methods that place documents."""

from geoloc_pipeline.steps.step import Topic

TOPIC = Topic(stages=lambda _: ())
