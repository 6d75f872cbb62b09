"""The stage table, the settings and the workspace's paths."""
