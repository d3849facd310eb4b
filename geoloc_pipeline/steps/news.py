"""News, and the reactions of posts to it."""

from geoloc_pipeline.steps.step import Topic

TOPIC = Topic(stages=lambda _: ())
