"""HTML reports and previews. They show aggregates only."""
