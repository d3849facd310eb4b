"""What each dataset's tables are made from, and the runner that makes them. Nothing here imports Dagster."""
