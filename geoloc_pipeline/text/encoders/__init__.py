"""Texts as vectors: the interface and its store in `store`, and a module for each family of encoders."""
