"""How much speech there is, told from the manifests and a sample of the audio."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.probe import probe
from ml.corpora.corpus import describe_rejects
from ml.corpora.hub import is_remote
from ml.corpora.licences import UNKNOWN
from ml.corpora.members import Member
from ml.corpora.read import open_corpus
from ml.errors import UserError

_SAMPLED_ROWS = 40
_USUAL_CLIP_SECONDS = 4.5  # about the mean of the paper's pool


@dataclass(frozen=True)
class CorpusSurvey:
    name: str
    role: str
    clips: int
    hours: float
    # Where the hours come from.
    basis: str
    licence: str


def survey_corpus(member: Member, root: Path, cache: Path, max_rejected_share: float) -> CorpusSurvey:
    """Downloads no audio, and unpacks none."""
    listing = open_corpus(member.source, root, role=member.role)
    files = itertools.chain(listing.index_files, listing.other_files())
    packed = is_remote(member.source) or any(str(file).endswith((".tar.gz", ".parquet")) for file in files)
    # Without a cache, a reader gives labels and does not look for their audio.
    listed = (listing if packed else open_corpus(member.source, root, cache, member.role)).table()
    rows, rejects = (listed.filter(test(listed["reason"])) for test in (pc.is_null, pc.is_valid))
    if not len(rows) or len(rejects) > max_rejected_share * len(listed):
        raise UserError(
            f"{member.source.path}: {describe_rejects(rejects)}. Look at it with `ethai inspect`."
        )
    heard = [] if packed else _sampled_seconds(rows, member, max_rejected_share)

    unstated = rows["duration"].null_count
    seconds = pc.sum(rows["duration"], min_count=0).as_py() + unstated * np.mean(
        heard or [_USUAL_CLIP_SECONDS]
    )
    basis = "manifest" if not unstated else "sampled audio" if heard else f"{_USUAL_CLIP_SECONDS} s a clip"
    licence = member.source.licence or listing.licence or UNKNOWN
    return CorpusSurvey(member.name, member.role, len(rows), float(seconds) / 3600, basis, licence)


def _sampled_seconds(rows: pa.Table, member: Member, max_rejected_share: float) -> list[float]:
    places = np.unique(np.linspace(0, len(rows) - 1, _SAMPLED_ROWS).astype(int))
    paths = dict.fromkeys(rows["recording"].take(places).to_pylist())
    probes = {path: probe(Path(path)) for path in paths if path}
    faults = [f"{path}: {found.problem}" for path, found in probes.items() if found.problem]
    if not probes:
        raise UserError(f"{member.source.path} names no audio. Look at it with `ethai inspect`.")
    if len(faults) > max_rejected_share * len(probes):
        raise UserError(
            f"{len(faults)} of {len(probes)} sampled recordings of {member.source.path} cannot be read "
            f"({faults[0]}). Check its mount with `ethai inspect`."
        )
    return [found.seconds for found in probes.values() if found.seconds]
