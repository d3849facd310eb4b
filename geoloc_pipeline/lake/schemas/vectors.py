"""Encoded texts."""

import dataframely as dy


class Vectors(dy.Schema):
    """A vector for each distinct text, kept so that a rerun encodes only new texts."""

    text_key = dy.Int64(primary_key=True, description="64-bit hash of the text as it was encoded")
    encoder = dy.String(description="Fingerprint of the encoder's weights and settings")
    vector = dy.Binary(description="Unit vector as little-endian float16; zeros where the encoder knows no word")
