"""The words of each account, and the features made from them."""

import dataframely as dy

from geoloc_pipeline.lake.schemas import columns


class Terms(dy.Schema):
    """The words that two or more accounts use, sorted. A word's row number is its id in account_terms."""

    term = dy.String(primary_key=True, description="The word, in lower case; in unspaced scripts, two characters")
    accounts = dy.Int32(min=1, description="Accounts that use it")


class AccountTerms(dy.Schema):
    """The words of each account, in the roster's order: the rows of a sparse matrix."""

    user_id = columns.user_id()
    ids = dy.List(dy.Int32(nullable=True), description="Row numbers in terms")
    values = dy.List(dy.Float32(nullable=True, allow_nan=True, allow_inf=True), description="How often each is used")


class Vocabulary(columns.PerFit):
    """The keywords: base forms that tell most about the region of training accounts."""

    keyword = dy.String(primary_key=True, description="The base form")
    rank = dy.Int32(description="Its place by score, from 0, which is its id in features")
    igr = dy.Float64(min=0, max=1, description="Information gain ratio")
    idf = dy.Float64(description="Inverse document frequency")
    accounts = dy.Int32(description="Training accounts that use it")
    region = dy.Int32(description="The region where its use most exceeds what is expected")
    region_accounts = dy.Int32(description="Training accounts there that use it")


class Features(columns.PerFit):
    """TF-IDF of each account over the keywords, in the roster's order: the rows of a sparse matrix."""

    user_id = columns.user_id()
    ids = dy.List(dy.Int32(nullable=True), description="Ranks in vocabulary")
    values = dy.List(dy.Float32(nullable=True, allow_nan=True, allow_inf=True), description="Weights, of unit length")
