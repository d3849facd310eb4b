"""Infers where social-media accounts and texts are from."""
