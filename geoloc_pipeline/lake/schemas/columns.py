"""Columns and rules that several tables share, so that one quantity has one name and one description."""

import dataframely as dy


class Open(dy.Schema):
    """A table that keeps columns beyond the declared ones."""


class Raw(Open):
    """Rows as they were read, stored per source file. Columns of subclasses are nullable, as bad rows are kept too."""

    file = dy.String(description="Source file, relative to the project where it lies inside it")
    line = dy.Int64(nullable=True, description="Line or record in that file, from 1")
    reason = dy.String(nullable=True, description="Why the row was rejected; null for a good row")


class PerFit(dy.Schema):
    """A table that depends on known homes, and so is made once for each fit."""

    fit = dy.String(
        primary_key=True,
        regex="^(scored|final)$",
        description="scored (from training accounts) or final (from all known homes)",
    )


def user_id(*, key: bool = True) -> dy.String:
    """An account's id."""
    return dy.String(primary_key=key, description="The account")


def lat(*, nullable: bool = False) -> dy.Float64:
    """A latitude."""
    return dy.Float64(nullable=nullable, min=-90, max=90, description="Latitude, degrees")


def lon(*, nullable: bool = False) -> dy.Float64:
    """A longitude."""
    return dy.Float64(nullable=nullable, min=-180, max=180, description="Longitude, degrees")


def radius_km() -> dy.Float64:
    """The radius around a prediction."""
    return dy.Float64(nullable=True, min=0, description="Radius that holds the truth four times in five")


def confidence() -> dy.Float64:
    """The confidence in a prediction."""
    return dy.Float64(nullable=True, min=0, max=1, description="Probability that the home is within near_km")


def moment(description: str, *, nullable: bool = True) -> dy.Datetime:
    """A time in UTC."""
    return dy.Datetime(nullable=nullable, time_zone="UTC", description=description)
