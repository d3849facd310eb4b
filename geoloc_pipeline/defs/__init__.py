"""Dagster wiring: the steps of each dataset as assets and checks, the nightly schedule, and the launchers."""
