"""The files that `ethai transcribe` reads and writes."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import cast

from tqdm import tqdm

from ml.audio.codecs import estimated_seconds
from ml.corpora.paths import printable
from ml.errors import UserError
from ml.files import written_whole
from ml.serving.formats import as_record, as_srt, as_vtt
from ml.serving.recogniser import Recogniser
from ml.serving.sources import Audio, channels_of, files_in
from ml.serving.transcript import Transcript, in_turns

_SUBTITLES = {"srt": as_srt, "vtt": as_vtt}
_BAR = "{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"


@dataclass(frozen=True)
class Job:
    """Recordings, and where their transcripts go. Planned first, so that a mistake costs no model's load."""

    form: str
    # Each recording, and its transcript's file or None for standard output.
    targets: list[tuple[str, Path | None]]
    names_paths: bool
    empty_folders: list[UserError]
    split_channels: bool = False

    @classmethod
    def plan(
        cls, paths: Sequence[str], form: str, out: Path | None, replace: bool, split_channels: bool = False
    ) -> "Job":
        found: list[tuple[str, Path]] = []
        empty_folders = []
        for path in paths:
            try:
                found += _with_names(path)
            except UserError as error:
                empty_folders.append(error)
        if not found:
            raise empty_folders[0]
        if form in _SUBTITLES and not out and len(found) > 1:
            raise UserError(f"Each recording needs its own .{form} file. Name a folder for them with --out.")
        targets = [(path, out and out / f"{name.with_suffix('')}.{form}") for path, name in found]
        _check_free(targets, replace)
        return cls(
            form,
            targets,
            not out and [path for path, _ in found] != [paths[0]],
            empty_folders,
            split_channels,
        )

    def run(self, recogniser: Recogniser) -> bool:
        """Whether every recording was transcribed. One that fails is reported, and the others finish."""
        errors = len(self.empty_folders)
        for error in self.empty_folders:
            _report(error)
        paths, done = [path for path, _ in self.targets], 0
        with tqdm(total=len(paths), bar_format=_BAR, disable=None, leave=False, miniters=0) as bar:

            def show(seconds: float) -> None:
                bar.update(done + seconds / max(estimated_seconds(Path(paths[done])), seconds) - bar.n)

            sides: list[Sequence[Audio]] = [
                channels_of(one) if self.split_channels else [one] for one in paths
            ]
            results = recogniser.transcribe_all(chain(*sides), progress=None if bar.disable else show)
            for (path, target), own in zip(self.targets, sides, strict=True):
                found = list(islice(results, len(own)))
                if failures := [result for result in found if isinstance(result, UserError)]:
                    _report(failures[0])
                    errors += 1
                else:
                    _write(self._text(printable(path), cast(list[Transcript], found)), target)
                done += 1
                bar.update(done - bar.n)
        return not errors

    def _text(self, path: str, channels: list[Transcript]) -> str:
        if self.form in _SUBTITLES:
            return _SUBTITLES[self.form](in_turns(channels))
        return "".join(self._line(path, number, transcript) for number, transcript in enumerate(channels))

    def _line(self, path: str, channel: int, transcript: Transcript) -> str:
        if self.form == "jsonl":
            side = {"channel": channel} if self.split_channels else {}
            return json.dumps({"path": path, **side, **as_record(transcript)}, ensure_ascii=False) + "\n"
        if self.split_channels:
            return f"{path}#{channel}\t{transcript.text}\n"
        return f"{path}\t{transcript.text}\n" if self.names_paths else f"{transcript.text}\n"


def _with_names(path: str) -> list[tuple[str, Path]]:
    """Each recording, with its place below the folder that was named."""
    if Path(path).is_dir():
        return [(file, Path(file).relative_to(path)) for file in files_in(path)]
    return [(path, Path(Path(path).name))]


def _check_free(targets: list[tuple[str, Path | None]], replace: bool) -> None:
    taken: dict[Path, str] = {}
    for path, target in targets:
        if target and taken.setdefault(target, path) != path:
            raise UserError(f"{taken[target]} and {path} would both be written to {target}. Rename one.")
        if target and target.exists() and not replace:
            raise UserError(f"{target} exists. Name another folder, or add --force.")


def _write(text: str, target: Path | None) -> None:
    if target:
        with written_whole(target) as partial:
            partial.write_text(text, encoding="utf-8")
    else:
        tqdm.write(text, sys.stdout, end="")
        sys.stdout.flush()


def _report(error: UserError) -> None:
    tqdm.write(f"Error: {error}", sys.stderr)
