"""The corpora that the settings name, each with a role and a unique name."""

from itertools import chain, count
from pathlib import PurePosixPath
from typing import NamedTuple

from ml.corpora.settings import CorpusSource, DataSettings
from ml.errors import UserError

TRAINING_ROLES = ("precise", "weak")


class Member(NamedTuple):
    name: str
    role: str
    source: CorpusSource


def members(data: DataSettings) -> list[Member]:
    """Training corpora first. Adding a corpus to the end of a list renames no other in that list."""
    held_out = [Member("dev", "dev", data.dev)]
    held_out += [Member(name, "test", source) for name, source in data.test.items()]
    taken = {member.name for member in held_out}
    training = []
    for role, sources in zip(TRAINING_ROLES, (data.precise, data.weak), strict=True):
        for source in sources:
            if source.name in taken:
                raise UserError(
                    f"Two corpora are named {source.name!r}. Change one's `name:` in params.yaml."
                )
            stem = source.name or PurePosixPath(source.path).name.split(".")[0] or role
            names = chain([stem, f"{stem}-{role}"], (f"{stem}-{role}-{number}" for number in count(2)))
            name = next(name for name in names if name not in taken)
            taken.add(name)
            training.append(Member(name, role, source))
    return training + held_out


def sources_with_roles(data: DataSettings) -> list[tuple[CorpusSource, str]]:
    """All that the settings name: the members, and the truth."""
    sources = [(member.source, member.role) for member in members(data)]
    return [*sources, (data.truth, "truth")] if data.truth else sources
