"""Corpora on huggingface.co. They download into its client's cache, which resumes, and are then local."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ml.corpora.listing import SPLITS, split_family
from ml.corpora.settings import CorpusSource
from ml.errors import UserError

PINS_FOLDER = "revisions"

_ADDRESS = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)(?:/(.*?))?/*")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_FILE_ENDINGS = (".tsv", ".csv", ".txt", ".json", ".jsonl", ".gz", ".parquet")
_BULKY_AUDIO = ["*.tar.gz", "*.wav", "*.mp3", "*.flac", "*.opus", "*.ogg", "*.m4a"]


class _Address(NamedTuple):
    repository: str
    inside: str


def is_remote(source: CorpusSource) -> bool:
    return source.path.startswith("hf://")


def download(source: CorpusSource, root: Path, role: str | None, with_audio: bool) -> Path:
    """The local path of what `source` names. Other splits, which can be terabytes, are left behind."""
    from huggingface_hub import snapshot_download

    repository, inside = _address(source)
    names_a_file = inside.endswith(_FILE_ENDINGS)
    folder = inside.rpartition("/")[0] if names_a_file else inside
    prefix = f"{glob.escape(folder)}/" if folder else ""
    if names_a_file and (not with_audio or inside.endswith(".parquet")):
        wanted, unwanted = [glob.escape(inside)], []
    else:
        split = PurePosixPath(inside).name if names_a_file else source.split or role
        if split is None:
            raise UserError(f"Choose a split of {source.path} with --split, so that only it is downloaded.")
        wanted = [f"{prefix}*"]
        unwanted = _other_splits(prefix, "train" if split in ("precise", "weak", "truth") else split)
        unwanted += [] if with_audio else _BULKY_AUDIO
    revision = pinned_revision(source, root, remember=role is not None)
    with _plain_errors(repository):
        snapshot = snapshot_download(
            repository,
            repo_type="dataset",
            revision=revision,
            allow_patterns=[*wanted, "README.md"],
            ignore_patterns=unwanted,
        )
    if not (path := Path(snapshot, inside)).exists():
        raise UserError(f"{repository} has no {inside} with that split at {revision}. Check the path.")
    return path


def pinned_revision(source: CorpusSource, root: Path, remember: bool = True) -> str:
    """A commit. A workspace writes down the one that a branch or tag first meant, and stays with it."""
    if source.revision and _COMMIT.fullmatch(source.revision):
        return source.revision
    repository, revision = _address(source).repository, source.revision or "main"
    pin = root / PINS_FOLDER / f"{repository}@{revision}".replace("/", "--")
    if pin.is_file() and _COMMIT.fullmatch(commit := pin.read_text().strip()):
        return commit
    from huggingface_hub import HfApi

    with _plain_errors(repository):
        commit = str(HfApi().dataset_info(repository, revision=revision).sha)
    if remember:
        pin.parent.mkdir(exist_ok=True)
        pin.write_text(f"{commit}\n")
    return commit


def _address(source: CorpusSource) -> _Address:
    if not (match := _ADDRESS.fullmatch(source.path)):
        raise UserError(f"{source.path} is no data set's address. Write hf://datasets/OWNER/NAME/FOLDER.")
    return _Address(match[1], match[2] or "")


def _other_splits(prefix: str, split: str) -> list[str]:
    named = {split_family(word) for word in re.split(r"[-_.]", split)} & set(SPLITS)
    others = [name for name in (*SPLITS, "validation") if named and split_family(name) not in named]
    forms = ("{}/*", "{}.tar.gz", "{}[-_.]*tsv", "{}[-_.]*parquet")
    return [prefix + depth + form.format(name) for name in others for depth in ("", "*/") for form in forms]


@contextmanager
def _plain_errors(repository: str) -> Iterator[None]:
    from huggingface_hub import errors

    page = f"https://huggingface.co/datasets/{repository}"
    try:
        yield
    except errors.GatedRepoError as error:
        raise UserError(
            f"{repository} is gated. Accept its terms at {page}, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UserError(f"{repository} has no such revision. Choose one at {page}.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UserError(
            f"There is no data set at {page}. Check its name or, if it is private, run `hf auth login`."
        ) from error
    except (errors.HTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{repository} could not be downloaded ({cause}).\nCheck the connection, and run again."
        ) from error
