"""A Ray cluster of several nodes on this machine, which contacts no other address."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch


def _no_server(node: Any, **options: Any) -> None:
    """Even with the dashboard and statistics off, it calls the clouds' metadata servers and Ray's own."""
    node._webui_url = ""


@contextmanager
def local_cluster(nodes: int = 2) -> Iterator[Any]:
    """Each node has one core. Ray must not be imported before, and a driver must inherit the environment."""
    with TemporaryDirectory(prefix="ray") as folder:
        environment = {
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            # On any system, this keeps to loopback. Otherwise Ray looks for its address by way of 8.8.8.8.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with (
            patch.dict(os.environ, environment),
            patch("ray._private.node.Node.start_api_server", _no_server),
        ):
            from ray.cluster_utils import Cluster

            cluster = Cluster(enable_token_auth=False)
            try:
                cluster.add_node(include_dashboard=False, no_monitor=True, node_ip_address="127.0.0.1")
                for _ in range(nodes - 1):
                    cluster.add_node(node_ip_address="127.0.0.1")
                yield cluster
            finally:
                cluster.shutdown()
