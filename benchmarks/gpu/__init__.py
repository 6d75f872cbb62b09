"""Benchmarks for one GPU. They need only what the models import, and download nothing."""
