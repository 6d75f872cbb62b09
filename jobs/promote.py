"""The job that moves the `champion` alias."""

import sys

from dagster import job, op

from assets.resources import WorkspaceResource


@op
def promote_challenger(workspace: WorkspaceResource) -> None:
    from assets.locking import exclusive
    from ml.serving import promotion

    with exclusive(workspace.open()):
        print(promotion.promote(workspace.open()), file=sys.stderr)


@job
def promote() -> None:
    """Makes the challenger the champion, if it passes the gate."""
    promote_challenger()
