"""The asset of the corpora, which checks that dev and test are held out from training."""

from collections.abc import Iterator

from dagster import (
    AssetCheckResult,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetsDefinition,
    MaterializeResult,
    asset,
)

from assets.checks import as_plain_text
from assets.resources import WorkspaceResource
from assets.stages import asset_options, check_specs, materialise
from ml.corpora.leaks import LeakError
from ml.files import read_json
from ml.stages.settings import Settings
from ml.stages.stage import Stage

_CHECK = AssetCheckSpec(
    "held_out_from_training",
    asset="raw_corpora",
    description="No dev or test clip has a training clip's audio. Shared speakers and sentences are counted.",
)


def corpora_asset(stage: Stage, settings: Settings) -> AssetsDefinition:
    @asset(**asset_options(stage, settings), check_specs=[_CHECK, *check_specs(stage)], output_required=False)
    def raw_corpora(
        context: AssetExecutionContext, workspace: WorkspaceResource
    ) -> Iterator[MaterializeResult[None] | AssetCheckResult]:
        try:
            result = materialise(stage, context, workspace)
        except LeakError as leak:  # the stage itself refuses, so that `dvc repro` does too
            yield AssetCheckResult(check_name=_CHECK.name, passed=False, description=as_plain_text(str(leak)))
            raise
        yield result
        shared = read_json(workspace.open().artifact("raw_corpora/corpora.json"))["leaks"]
        yield AssetCheckResult(check_name=_CHECK.name, passed=True, metadata=shared)

    return raw_corpora
