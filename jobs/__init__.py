"""The Dagster jobs."""
