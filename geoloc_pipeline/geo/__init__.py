"""Distances, regions, homes and reverse geocoding."""
