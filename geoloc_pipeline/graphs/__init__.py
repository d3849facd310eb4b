"""Graphs of accounts: how they are built, filtered and embedded."""
