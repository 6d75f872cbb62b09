"""What `ethai gc` may remove."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from assets.dvc_cache import files_in
from assets.dvc_records import hashes, read_lock
from assets.history.finding import result_of
from assets.history.results import History, Result
from assets.versioning import Versions
from ml.serving.provenance import Provenance
from ml.stages import outdated
from ml.stages.workspace import ARTIFACTS


@dataclass(frozen=True)
class Garbage:
    what: str
    paths: list[Path]

    @property
    def bytes(self) -> int:
        return sum(file.stat().st_size for path in self.paths for file in files_in(path))


def find_garbage(
    versions: Versions, registry: list[Provenance], latest: int, named: list[Result], unfinished: bool
) -> list[Garbage]:
    """Spares the workspace as it stands, each registered version's result, the latest and the named."""
    workspace = versions.workspace
    results = History(workspace).results()
    registered = [(made, result_of(made, results)) for made in registry]
    stored = [one for one in reversed(results) if versions.cache.lists(one.outputs)]  # not those only pulled
    by_kind = ([one for one in stored if one.kind == kind] for kind in ("run", "saved"))
    kept = [
        *named,
        *(result for some in by_kind for result in some[:latest]),
        *(result for _, result in registered if result),
    ]
    # What a version from before the history builds on cannot be told from the rest of that time.
    has_older_version = any(
        not result and any(versions.cache.path(md5).exists() for md5 in made.outputs)
        for made, result in registered
    )
    found = [
        *(_old_outputs(versions, results, kept, has_older_version) if _owns_cache(versions) else ()),
        *(Garbage(*one) for one in outdated.caches(workspace, _anchors(versions, kept))),
        Garbage("what interrupted runs left", _leftovers(versions)),
        Garbage("checkpoints", sorted(workspace.scratch.glob("resume/*")) if unfinished else []),
    ]
    return [garbage for garbage in found if garbage.paths]


def _owns_cache(versions: Versions) -> bool:
    """One elsewhere may hold other workspaces' results."""
    return Path(versions.cache.objects.path).resolve().is_relative_to(versions.workspace.root.resolve())


def _old_outputs(
    versions: Versions, results: list[Result], kept: list[Result], spare_older: bool
) -> Iterator[Garbage]:
    """Only what a stage wrote: the user may keep other data in the same cache."""
    cache = versions.cache

    def parts(outputs: Iterable[str]) -> set[str]:
        return {part for md5 in set(outputs) for part in cache.parts(md5)}

    runs = (record for record in versions.runs.all() if str(record["cmd"]).startswith("ethai stage "))
    older = {md5 for record in runs for md5 in hashes(record).values()}
    older -= {md5 for result in results for md5 in result.outputs}
    spared = parts(
        [
            *(md5 for record in read_lock(versions.workspace).values() for md5 in hashes(record).values()),
            *(out.hash_info.value for out in versions.repo.index.outs if out.hash_info),
            *(md5 for result in kept for md5 in result.outputs),
            *(older if spare_older else ()),
        ]
    )
    groups = {f"outputs of {one.id}, of {one.time:%Y-%m-%d}": one.outputs for one in reversed(results)}
    for what, outputs in (groups | {"outputs from before the history": older}).items():
        own = parts(outputs) - spared
        spared |= own
        paths = filter(Path.exists, map(cache.path, own))
        yield Garbage(what, sorted(paths, key=lambda path: path.suffix))  # listings last: they name the rest


def _anchors(versions: Versions, results: list[Result]) -> Iterator[dict[str, Path]]:
    found = {hashes(one.stages.get("anchor_model", {})).get(f"{ARTIFACTS}/anchor_model") for one in results}
    for md5 in filter(None, found):
        if versions.cache.holds(md5):
            yield {
                name: versions.cache.path(part) for name, part in (versions.cache.listing(md5) or {}).items()
            }


def _leftovers(versions: Versions) -> list[Path]:
    workspace = versions.workspace
    return [
        *(path for end in ("new", "old", "link") for path in workspace.artifact("").glob(f".*.{end}")),
        *workspace.cache.glob("*/*/.unsealed.*"),
        *(Path(versions.cache.objects.path).glob("*/.*") if _owns_cache(versions) else ()),
    ]
