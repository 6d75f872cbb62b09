"""One run of the pipeline in MLflow: a parent, with a child for each stage that it used."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ml.files import digest
from ml.serving.evidence import corpora_in, headline_points, reports_in, summary_points
from ml.serving.names import NAME, OUTCOME_TAG, OUTPUT_TAG
from ml.serving.outbox import Outbox, Status
from ml.serving.store import mlflow
from ml.serving.tracking import CHILD_RUN, TrackedRun
from ml.stages.running import read_figures
from ml.stages.stage import Stage
from ml.stages.table import stage_table
from ml.stages.workspace import Workspace

_DIGEST_TAG = "ethai.digest"  # of an output that DVC does not version
_MADE_BY_TAG, _KIND_TAG = "ethai.made_by", "ethai.kind"
_NOTE_TAG = "mlflow.note.content"  # Markdown, so it holds no text of the user's
_COMPARED_PARENTS = 200

Watcher = Callable[[str, float, int], None]


class _Reused(NamedTuple):
    stage: Stage
    tags: dict[str, str]


class PipelineRun:
    """MLflow hears of it only once there is news, so that a rerun with nothing to do leaves no trace."""

    def __init__(
        self, workspace: Workspace, name: str, tags: Mapping[str, str], warn: Callable[[str], None]
    ) -> None:
        self.workspace, self.settings, self.outbox = workspace, workspace.settings(), Outbox(workspace, warn)
        self.stages, self.parent = stage_table(self.settings), TrackedRun(self.outbox, name)
        everything = self.settings.model_dump(mode="json", exclude={"tracking_uri"})  # it may hold a password
        self.parent.add({**tags, _KIND_TAG: "pipeline"}, everything)
        self._tags = dict(tags)
        self._children: dict[str, TrackedRun] = {}
        self._reused: list[_Reused] = []  # and not yet sent
        self._outputs: dict[str, str] = {}
        self._logged: set[tuple[str, int]] = set()
        self._reports: list[Path] = []

    @contextmanager
    def adopting(self, watch: Watcher, announce: Callable[[str], None]) -> Iterator[None]:
        """Makes each `tracked` run a child. `announce` is given its id, and `watch` its curves' points."""
        token = CHILD_RUN.set(lambda name: _Child(self, name, watch, announce))
        try:
            yield
        finally:
            CHILD_RUN.reset(token)

    def adopt(self, child: TrackedRun) -> None:
        self.open()
        child.add({_KIND_TAG: "stage", OUTCOME_TAG: "computed"})
        self._children[child.letter.name] = child

    def open(self) -> None:
        self.parent.open()
        while self._reused:
            stage, tags = self._reused.pop(0)
            child = self._children[stage.name] = TrackedRun(self.outbox, stage.name, self.parent)
            child.add(self._tags | {_KIND_TAG: "stage"}, self.settings.values_of(stage.settings))
            self.describe(child, tags)
            child.close("FINISHED")

    def describe(self, child: TrackedRun, tags: dict[str, str]) -> None:
        folder = self.workspace.artifact(child.letter.name)
        child.describe_output(read_figures(folder), sorted(folder.glob("*.png")), tags)

    def used(self, stage: Stage, how: str, dvc_hash: str | None) -> str | None:
        """Notes a stage that is done. Returns the id of the run that made its output, where it is known."""
        folder = self.workspace.artifact(stage.name)
        points = headline_points(stage.name, read_figures(folder)) | summary_points(folder)
        self.parent.add(
            points=[(name, points[name, step], step) for name, step in points.keys() - self._logged]
        )
        self._logged |= points.keys()
        self._reports += reports_in(folder)
        if dvc_hash:
            self._outputs[f"{OUTPUT_TAG}.{stage.name}"] = dvc_hash
            corpora = corpora_in(folder, dvc_hash) if stage.name == "raw_corpora" else []
            self.parent.add({f"{OUTPUT_TAG}.{stage.name}": dvc_hash}, datasets=corpora)
        if stage.name not in self._children:
            output = {OUTPUT_TAG: dvc_hash} if dvc_hash else {_DIGEST_TAG: digest([folder])}
            maker = self._maker(stage.name, output)
            origin = {_MADE_BY_TAG: maker, _NOTE_TAG: self._pointer(maker)} if maker else {}
            self._reused.append(_Reused(stage, output | origin | {OUTCOME_TAG: how}))
            if self.parent.is_open or how == "restored" or not maker:
                self.open()
            if maker:
                return maker
        return self._children[stage.name].letter.run_id

    def registered(self, version: str) -> str | None:
        """Notes the model's version. Returns the id of the run that registered it."""
        self.parent.add({"ethai.version": version})
        return self.outbox.ask(lambda: self.outbox.client.get_model_version(NAME, version).run_id)

    def loss_curves(self, run_id: str) -> dict[str, list[tuple[int, float]]]:
        client = self.outbox.client

        def curve(name: str) -> list[tuple[int, float]]:
            points = sorted(
                client.get_metric_history(run_id, name), key=lambda one: (one.timestamp, one.step)
            )
            return [(point.step, point.value) for point in points]

        def curves() -> dict[str, list[tuple[int, float]]]:
            return {
                name: curve(name) for name in client.get_run(run_id).data.metrics if name.endswith("/loss")
            }

        return self.outbox.ask(curves) or {}

    def close(self, status: Status) -> None:
        if status == "FINISHED":  # a user who has pressed Ctrl-C should not wait for a last try
            self.outbox.end_pause()
        try:
            if self.parent.is_open or (status == "FINISHED" and self._is_new()):
                self.open()
                for report in self._reports:
                    self.outbox.enclose(self.parent.letter, report)
                self.parent.add({_NOTE_TAG: self._note()})
                self.parent.close(status)
        finally:
            self.outbox.close()

    def _maker(self, name: str, output: dict[str, str]) -> str | None:
        """The first run that had this output, since later ones may only have reused it."""
        ((tag, value),) = output.items()
        runs = self._search(f"tags.`{tag}` = '{value}' and attributes.run_name = '{name}'", 1)
        return str(runs[0].info.run_id) if runs else None

    def _is_new(self) -> bool:
        """Whether no finished parent has these outputs, as after a run that was killed at its very end."""
        if not self._outputs:
            return False
        tag, value = [*self._outputs.items()][-1]
        parents = self._search(
            f"tags.`{tag}` = '{value}' and attributes.status = 'FINISHED'", _COMPARED_PARENTS
        )
        return not any(self._outputs.items() <= parent.data.tags.items() for parent in parents)

    def _search(self, condition: str, most: int) -> list[mlflow.entities.Run]:
        """The oldest first."""
        client, experiments = self.outbox.client, [self.outbox.experiment]
        found = self.outbox.ask(
            lambda: client.search_runs(experiments, condition, max_results=most, order_by=["start_time ASC"])
        )
        return found or []

    def _note(self) -> str:
        ran = [name for name, child in self._children.items() if isinstance(child, _Child)]
        return f"Ran: {', '.join(ran) or 'no stage'}. Stages reused: {len(self._children) - len(ran)}."

    def _pointer(self, maker: str) -> str:
        address = f"#/experiments/{self.outbox.experiment}/runs/{maker}"
        return f"Nothing was computed. The curves are in [the run that made this output]({address})."


class _Child(TrackedRun):
    """An unversioned stage runs every time, so it counts as news only once it trains or fails."""

    def __init__(
        self, pipeline: PipelineRun, name: str, watch: Watcher, announce: Callable[[str], None]
    ) -> None:
        super().__init__(pipeline.outbox, name, pipeline.parent)
        self._pipeline, self._watch, self._announce = pipeline, watch, announce
        self._unversioned = name in pipeline.stages and not pipeline.stages[name].versioned

    def begin(self) -> None:
        if not self._unversioned:
            self.open()

    def open(self) -> None:
        if not self.is_open:
            self._pipeline.adopt(self)
            super().open()
            if self.letter.run_id:
                self._announce(self.letter.run_id)

    def log_curve(self, name: str, value: float, step: int) -> None:
        super().log_curve(name, value, step)
        self._watch(name, value, step)

    def close(self, status: Status) -> None:
        if self._unversioned and status == "FINISHED":
            if not self.is_open:
                return
            self._pipeline.describe(self, {})
        super().close(status)
