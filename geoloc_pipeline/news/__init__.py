"""Reactions of posts to local news."""
