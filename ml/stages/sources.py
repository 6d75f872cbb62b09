"""The corpora as each stage reads them: sampled for a pilot, and with long recordings cut."""

from ml.corpora.members import Member, members
from ml.corpora.settings import CorpusSource, DataSettings
from ml.stages.workspace import ARTIFACTS

CLIPS = "clips.parquet"


def sampled(data: DataSettings) -> DataSettings:
    """A pilot takes the same hours from each weak corpus."""
    if not data.pilot_hours or not data.weak:
        return data
    hours = data.pilot_hours / len(data.weak)
    weak = [source.model_copy(update={"hours": min(hours, source.hours or hours)}) for source in data.weak]
    return data.model_copy(update={"weak": weak})


def as_clips(data: DataSettings) -> DataSettings:
    """What `raw_corpora` reads: for each corpus of long recordings, the manifest that `segments` wrote."""
    data = sampled(data)
    if not data.has_long_recordings:
        return data
    named = members(data)
    by_role = {
        role: [_cut(one) for one in named if one.role == role] for role in ("precise", "weak", "dev", "test")
    }
    test = dict(zip(data.test, by_role["test"], strict=True))
    return data.model_copy(update=by_role | {"dev": by_role["dev"][0], "test": test})


def _cut(member: Member) -> CorpusSource:
    if not member.source.segment:
        return member.source.model_copy(update={"name": member.name})
    path = f"{ARTIFACTS}/segments/corpora/{member.name}/{CLIPS}"
    return CorpusSource(path=path, name=member.name, audio=".", weight=member.source.weight)
