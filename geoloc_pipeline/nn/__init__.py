"""Layers, networks and the training loop. Imports only torch, NumPy and SciPy, so it runs on a bare GPU host."""
