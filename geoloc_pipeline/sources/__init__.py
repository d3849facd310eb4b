"""Files, services and the sample generator, read into the input tables."""
