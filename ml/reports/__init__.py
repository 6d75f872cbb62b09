"""The tables, plots and pages that a run ends with."""
