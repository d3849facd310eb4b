"""The sections of a dataset's report. Each takes the release's results, and gives None if it has nothing to show."""
