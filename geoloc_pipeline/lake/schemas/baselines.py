"""Tables that only MGFGCN's baselines read."""

import dataframely as dy

from geoloc_pipeline.lake.schemas import columns
from geoloc_pipeline.lake.schemas.text import Features, Vocabulary


class BagVocabulary(Vocabulary):
    """The words of the baselines: the base forms that most training accounts use."""


class BagFeatures(Features):
    """TF-IDF of each account over bag_vocabulary, in the roster's order: the rows of a sparse matrix."""


class ParagraphVectors(dy.Schema):
    """The Doc2Vec vector of each account's posts, in the roster's order."""

    user_id = columns.user_id()
    vector = dy.Binary(description="Little-endian 16-bit floats, of unit length; zeros without a known word")
