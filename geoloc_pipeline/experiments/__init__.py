"""Sweeps and ablations: trials of a method under other settings, over folds and seeds."""
