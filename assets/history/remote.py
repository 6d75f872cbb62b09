"""Carries results to and from a DVC remote. Outputs lie where `dvc push` puts them, the history beside."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from assets.dvc_records import read_lock
from assets.history.recording import save_present
from assets.history.results import History, Result, name_of, new_id, parse_result
from assets.versioning import Versions
from ml.errors import UserError


class Remote:
    def __init__(self, versions: Versions, name: str | None) -> None:
        self.versions, self.cache, self.history = versions, versions.cache, History(versions.workspace)
        remote = versions.repo.cloud.get_remote(name)
        self.objects, self.fs = remote.odb, remote.fs
        self.folder = self.fs.join(remote.path, "ethai-history")

    def push(self) -> tuple[Result, int]:
        """The workspace as it stands, and the number of files sent. What names a file goes after it."""
        with self.versions.locked():
            for record in read_lock(self.versions.workspace).values():
                self.versions.is_in_place(record)
            present = save_present(self.versions)
            results = self.history.results()
            sent = self._send_outputs({md5 for result in results for md5 in result.outputs})
        files = {name for result in results for name in result.files.values()} - self._names("files")
        for name in filter(self.history.has, files):
            self._put(f"files/{name}", self.history.read(name))
        # By content, so that workspaces which share a remote never overwrite each other's.
        texts = {name_of(text): text for text in (one.model_dump_json().encode() for one in results)}
        for name in texts.keys() - self._names("results"):
            self._put(f"results/{name}", texts[name])
        self._put("latest", present.model_dump_json().encode())
        return present, sent

    def pull_history(self, wanted: str | None) -> Result | None:
        """Adds the remote's results to ours. Returns the one of that id there, or else the last pushed.

        It may have another id here, where one of ours began the same way.
        """
        if not self.fs.exists(self.fs.join(self.folder, "latest")):
            raise UserError("The remote has no results. Check its address, or run `ethai push` first.")
        latest = parse_result(self._get("latest"), "The remote's latest result")
        for name in self._names("files"):
            if not self.history.has(name):
                self.history.keep(self._get(f"files/{name}"))
        named = []
        for name in sorted(self._names("results")):
            if result := parse_result(self._get(f"results/{name}"), f"The remote's results/{name}"):
                merged = self._merge(result)
                named += [merged] * (result.id == wanted)
        if wanted and not (latest and latest.id == wanted):
            return self._only(named, wanted)
        if not latest:
            raise UserError("Choose a result from `ethai history`, and give it to `ethai restore`.")
        return self._merge(latest)

    @staticmethod
    def _only(named: list[Result], wanted: str) -> Result | None:
        """A result that was pushed as it grew is there several times."""
        fullest = max(named, key=lambda result: len(result.stages), default=None)
        if fullest and not all(fullest.holds(one.stages) for one in named):
            ids = ", ".join(sorted({one.id for one in named}))
            raise UserError(
                f"Several workspaces pushed a {wanted}. Here they are {ids}: restore one of those."
            )
        return fullest

    def fetch(self, result: Result) -> None:
        """Whatever of it the cache lacks and the remote has. It is checked when it is used."""
        with self.versions.locked():
            self._receive(md5 for md5 in result.outputs if md5.endswith(".dir"))
            self._receive(part for md5 in result.outputs for part in self.cache.parts(md5))

    def _receive(self, parts: Iterable[str]) -> None:
        lacking = {part for part in parts if not self.cache.is_sound(part, reread=True)}
        if found := self.objects.oids_exist(lacking) if lacking else []:
            self.cache.objects.add([self.objects.oid_to_path(part) for part in found], self.fs, found)

    def _send_outputs(self, outputs: set[str]) -> int:
        parts = {md5: self.cache.parts(md5) for md5 in outputs}
        every = set[str]().union(*parts.values())
        there = set(self.objects.oids_exist(every)) if every else set()
        sound = {part for part in every - there if self.cache.is_sound(part, reread=True)}
        files = [part for part in sound if not part.endswith(".dir")]
        # DVC takes a folder's listing on a remote to mean that its files are there too.
        folders = [md5 for md5 in sound.difference(files) if parts[md5] <= sound | there]
        for batch in filter(None, (files, folders)):
            paths = [str(self.cache.path(part)) for part in batch]
            self.objects.add(paths, self.cache.objects.fs, batch, check_exists=False)
        return len(files)

    def _merge(self, theirs: Result) -> Result:
        ours = next((result for result in self.history.results() if result.id == theirs.id), None)
        if ours and ours.holds(theirs.stages, theirs.files):
            return ours
        if ours and not theirs.holds(ours.stages, ours.files):  # two workspaces took it further, differently
            theirs = theirs.model_copy(update={"id": new_id(theirs.id, theirs.stages, theirs.files)})
        self.history.write(theirs)
        return theirs

    def _names(self, folder: str) -> set[str]:
        path = self.fs.join(self.folder, folder)
        names = {self.fs.name(file) for file in self.fs.find(path)} if self.fs.exists(path) else set()
        return {name for name in names if not name.startswith(".")}

    def _get(self, name: str) -> bytes:
        return bytes(self.fs.cat_file(self.fs.join(self.folder, name)))

    def _put(self, name: str, content: bytes) -> None:
        self.fs.put_file(io.BytesIO(content), self.fs.join(self.folder, name), size=len(content))


def has_remote(versions: Versions) -> bool:
    return bool(versions.repo.config["core"].get("remote"))


@contextmanager
def open_remote(versions: Versions, name: str | None = None) -> Iterator[Remote]:
    if not name and not has_remote(versions):
        raise UserError("There is no remote. Add one with `dvc remote add --default NAME URL`.")
    try:
        yield Remote(versions, name)
    except UserError:
        raise
    except Exception as error:  # each kind of storage has errors of its own
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        cure = (
            "Run `pip install '.[s3]'` in the checkout."
            if "dvc-s3" in cause
            else "Check its address and credentials."
        )
        raise UserError(f"The remote cannot be used: {cause}\n{cure}") from error
