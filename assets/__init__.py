"""Dagster assets, derived from the stage table."""
