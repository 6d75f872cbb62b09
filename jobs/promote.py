"""The job that moves the `champion` alias."""

import sys

from dagster import job, op

from assets.resources import WorkspaceResource


@op
def promote_challenger(workspace: WorkspaceResource) -> None:
    from assets.execution import exclusive
    from ml.serving import promotion

    with exclusive(workspace.open()):
        print(promotion.promote_challenger(workspace.open()), file=sys.stderr)


@job
def promote() -> None:
    """Makes the challenger the champion, unless it is worse on dev."""
    promote_challenger()
