"""The failures that a user can mend. Commands and Dagster show their message without a traceback."""


class GeolocError(Exception):
    """A failure whose message says what is wrong and what to do."""


class SettingsError(GeolocError):
    """geoloc.toml, or a command's arguments, ask for something that cannot be done."""


class InputError(GeolocError):
    """An input cannot be fetched or read, or holds too little to work with."""


class LakeError(GeolocError):
    """The lake lacks what was asked for, or was written by a newer release."""
