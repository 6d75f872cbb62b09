"""What MLflow has yet to hear of each run, kept on disk until it has.

So a store that fails stops no stage, and the next process can close the runs of one that was killed.
"""

import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

import xxhash
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ml.files import written_whole
from ml.serving.store import connect, first_line, has_own_store, mlflow, tracking_uri, trouble
from ml.stages.workspace import Workspace

Status = Literal["FINISHED", "FAILED", "KILLED"]
Answer = TypeVar("Answer")

_KEY_TAG = "ethai.key"
_REFUSALS = ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST", "BAD_REQUEST", "INVALID_STATE")
_MIN_PAUSE_SECONDS = 60
_PAUSE_PER_SECOND_LOST = 20  # so a server that hangs costs a twentieth of the time at most


def now_ms() -> int:
    return int(time.time() * 1000)


class Dataset(BaseModel):
    name: str
    digest: str
    role: str
    source: str  # JSON, as is the profile
    profile: str | None = None


class Letter(BaseModel):
    """One run. Each part is emptied once it is sent, and sending it twice does no harm."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    name: str
    key: str = Field(default_factory=lambda: f"{time.time_ns()}-{uuid.uuid4().hex}")  # parents sort first
    parent_key: str | None = None
    run_id: str | None = None
    inode: int = 0  # of its folder, which differs in a copy of the workspace
    start_ms: int = Field(default_factory=now_ms)
    end_ms: int = 0
    status: Status | None = None
    tags: dict[str, str] = {}
    parameters: dict[str, str] = {}
    points: list[tuple[str, float, int, int]] = []  # name, value, time and step
    datasets: list[Dataset] = []

    @property
    def has_news(self) -> bool:
        return not self.run_id or any([self.tags, self.parameters, self.points, self.datasets, self.status])


class Outbox:
    """A letter's lock is held while its process lives."""

    def __init__(self, workspace: Workspace, warn: Callable[[str], None] = lambda message: None) -> None:
        """Raises a UserError if the store cannot be used now. After that, nothing here does."""
        self.workspace, self.experiment, self.client = workspace, connect(workspace), mlflow.MlflowClient()
        self._own_store, self._also_warn = has_own_store(workspace), warn
        store = "own" if self._own_store else xxhash.xxh3_64_hexdigest(tracking_uri(workspace).encode())
        self._root = workspace.scratch / "outbox" / store
        self._held: dict[str, tuple[Letter, FileLock]] = {}
        self._paused_until: float | None = None
        self._refused: set[tuple[str, str]] = set()
        for path in sorted(self._root.glob("*/letter.json")):
            self._adopt(path)
        self.send()

    def hold(self, letter: Letter) -> None:
        (folder := self._root / letter.key).mkdir(parents=True, exist_ok=True)
        (lock := FileLock(folder / "lock")).acquire()
        letter.inode = folder.stat().st_ino
        self._held[letter.key] = letter, lock

    def enclose(self, letter: Letter, file: Path) -> None:
        with suppress(OSError):  # a full disk must not cost the stage its output
            (folder := self._root / letter.key / "files").mkdir(exist_ok=True)
            shutil.copyfile(file, folder / file.name)

    def send(self) -> None:
        waiting = [letter for letter, _ in self._held.values() if letter.has_news]
        for letter in waiting:
            self._save(letter)
        if waiting:
            self.ask(lambda: self._deliver_all(waiting))

    def ask(self, question: Callable[[], Answer]) -> Answer | None:
        """None while the store is out of reach. After a failure it is left alone for a while."""
        start = time.monotonic()
        if self._paused_until and start < self._paused_until:
            return None
        try:
            answer = question()
        except Exception as error:  # each kind of store has errors of its own
            if not self._paused_until:
                self._warn(
                    f"MLflow's store cannot be used: {trouble(error)} The work goes on, and its records "
                    "are kept until the store is back."
                )
            lost = time.monotonic() - start
            self._paused_until = time.monotonic() + max(_MIN_PAUSE_SECONDS, _PAUSE_PER_SECOND_LOST * lost)
            return None
        if self._paused_until:
            self._warn("MLflow's store is back.")
        self._paused_until = None
        return answer

    def end_pause(self) -> None:
        self._paused_until = self._paused_until and time.monotonic()

    def close(self) -> None:
        """Whatever is still unsent is left for the next process."""
        try:
            self.send()
        finally:
            while self._held:
                self._held.popitem()[1][1].release()

    def _adopt(self, path: Path) -> None:
        try:
            (lock := FileLock(path.with_name("lock"))).acquire(blocking=False)
        except (Timeout, FileNotFoundError):
            return
        with suppress(FileNotFoundError, ValidationError):  # sent just now, or cut short by a power cut
            letter = Letter.model_validate_json(path.read_bytes())
            # On a shared store, an open run that was copied here may still be alive in the original.
            if letter.status or self._own_store or letter.inode == path.parent.stat().st_ino:
                letter.status = letter.status or "KILLED"
                letter.end_ms = letter.end_ms or int(path.stat().st_mtime * 1000)
                self._held[letter.key] = letter, lock
                return
        self._discard(path.parent, lock)

    def _deliver_all(self, letters: list[Letter]) -> None:
        for letter in letters:
            self._deliver(letter)

    def _deliver(self, letter: Letter) -> None:
        entities, client, folder = mlflow.entities, self.client, self._root / letter.key
        run_id = letter.run_id = letter.run_id or self._id_of(letter.key) or self._create(letter)
        batches = {
            "tags": [entities.RunTag(*tag) for tag in letter.tags.items()],
            "params": [entities.Param(*parameter) for parameter in letter.parameters.items()],
            "metrics": [entities.Metric(*point) for point in letter.points],
        }
        for kind, batch in batches.items():
            if batch:
                with self._unless_refused(letter, kind):
                    client.log_batch(run_id, **{kind: batch})  # type: ignore[arg-type]
        if letter.datasets:
            with self._unless_refused(letter, "datasets"):
                client.log_inputs(run_id, list(map(_dataset_input, letter.datasets)))
        letter.tags, letter.parameters, letter.points, letter.datasets = {}, {}, [], []
        self._save(letter)
        if not letter.status:
            return
        with self._unless_refused(letter, "end"):
            client.set_terminated(run_id, letter.status, letter.end_ms)
        if (folder / "files").exists():
            try:
                client.log_artifacts(run_id, str(folder / "files"))
            except Exception as error:  # the store has just answered, so waiting would not help
                self._warn(f"MLflow did not take the plots and reports of {letter.name}: {first_line(error)}")
        self._discard(folder, self._held.pop(letter.key)[1])

    def _create(self, letter: Letter) -> str:
        parent = self._id_of(letter.parent_key) if letter.parent_key else None
        tags = {_KEY_TAG: letter.key} | ({"mlflow.parentRunId": parent} if parent else {})
        return str(self.client.create_run(self.experiment, letter.start_ms, tags, letter.name).info.run_id)

    def _id_of(self, key: str) -> str | None:
        """A run may have been created without its id being heard or saved."""
        if key in self._held and (known := self._held[key][0].run_id):
            return known
        found = self.client.search_runs([self.experiment], f"tags.`{_KEY_TAG}` = '{key}'")
        return str(found[0].info.run_id) if found else None

    @contextmanager
    def _unless_refused(self, letter: Letter, part: str) -> Iterator[None]:
        """What the store will never take, as for a run that was deleted, must not hold up the rest."""
        try:
            yield
        except mlflow.MlflowException as error:
            if error.error_code not in _REFUSALS:
                raise
            if (letter.key, part) not in self._refused:
                self._refused.add((letter.key, part))
                self._warn(f"MLflow refused the {part} of {letter.name}: {first_line(error)}")

    def _save(self, letter: Letter) -> None:
        with suppress(OSError), written_whole(self._root / letter.key / "letter.json") as partial:
            partial.write_text(letter.model_dump_json(), encoding="utf-8")

    def _discard(self, folder: Path, lock: FileLock) -> None:
        (folder / "letter.json").unlink(missing_ok=True)
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)

    def _warn(self, message: str) -> None:
        print(message, file=sys.stderr)
        self._also_warn(message)


def _dataset_input(dataset: Dataset) -> mlflow.entities.DatasetInput:
    entities = mlflow.entities
    described = entities.Dataset(dataset.name, dataset.digest, "local", dataset.source, None, dataset.profile)
    return entities.DatasetInput(described, [entities.InputTag("mlflow.data.context", dataset.role)])
