"""Tokens, keywords, TF-IDF and encoders."""
