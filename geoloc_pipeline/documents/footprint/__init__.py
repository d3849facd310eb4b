"""footprint: each mention is evidence over its real geometry, with strengths learned from the corpus itself."""
