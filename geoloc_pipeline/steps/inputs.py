"""The inputs of accounts, from raw rows to posts, roster, mentions, homes and splits."""

from geoloc_pipeline.steps.step import Topic

TOPIC = Topic(stages=lambda _: ())
