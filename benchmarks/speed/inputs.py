"""What the rows listen to, and the models that they share. Each is made once, and kept in `folder`."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import soundfile
from ruamel.yaml import YAML

from ml.audio.decode import MIX, SAMPLE_RATE, read_audio
from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples, Featured
from ml.models.device import Precision
from ml.stages.params import validate_settings
from ml.stages.settings import Settings
from ml.stages.starting import starting_zipformer
from ml.stages.workspace import LIBRARY
from ml.training.loop import Trainer

PEERS = Path(__file__).resolve().parents[2] / ".peers"
ETHAI = str(Path(sys.executable).with_name("ethai"))


@dataclass(frozen=True)
class Inputs:
    folder: Path
    peer_script: Path
    an4: Path
    thai: Path

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (self.folder / name).exists():
            print(f"Making {name}.", file=sys.stderr)
            (partial := self.folder / f"{name}.{os.getpid()}").mkdir(parents=True)
            make(partial)
            partial.rename(self.folder / name)
        return self.folder / name

    @cached_property
    def thai_mp3s(self) -> list[Path]:
        return sorted(self.thai.rglob("*.mp3"))

    @cached_property
    def thai_wavs(self) -> list[Path]:
        def convert(folder: Path) -> None:
            for clip in self.thai_mp3s:
                soundfile.write(folder / f"{clip.stem}.wav", read_audio(clip), SAMPLE_RATE)

        return sorted(self.made("thai", convert).iterdir())

    @cached_property
    def large(self) -> Path:
        """A Zipformer of the public Thai checkpoint's shape, with random weights."""
        return self.made("large", lambda folder: self.peer("checkpoint", folder, *self.thai_wavs)[0])

    @cached_property
    def cpu_profile(self) -> Settings:
        profile = YAML(typ="safe").load(LIBRARY / "stages/profiles/cpu.yaml")
        data = {"precise": ["precise.jsonl"], "dev": "dev.jsonl"}
        return validate_settings(profile | {"data": data}, "the cpu profile")

    def an4_zipformer(self, precision: Precision) -> Path:
        """The `cpu` profile's first Zipformer, on the true labels of all the training clips."""

        def train(out: Path) -> None:
            settings, examples = self.cpu_profile.zipformer, self.an4_examples("train")
            zipformer = replace(starting_zipformer(settings, examples.texts, 0, out), precision=precision)
            examples = Examples(Featured.of(examples.speech), examples.texts)
            zipformer.train(examples, settings.training, Trainer(0, lambda *point: None))
            zipformer.save(out)

        return self.made(f"an4-{precision}", train)

    def an4_rows(self, split: str) -> tuple[list[Path], list[str]]:
        rows = [json.loads(line) for line in (self.an4 / f"{split}.jsonl").read_bytes().splitlines()]
        return [self.an4 / row["audio_filepath"] for row in rows], [row["text"] for row in rows]

    def an4_examples(self, split: str) -> Examples:
        files, texts = self.an4_rows(split)
        return Examples(RecordedSpeech.of(clips_of(files)), texts)

    def peer(self, *arguments: str | Path) -> tuple[str, float]:
        return run_measured([sys.executable, "-B", self.peer_script, *arguments], PYTHONPATH=str(PEERS))


def clips_of(files: list[Path]) -> pa.Table:
    """A whole file each, as `raw_corpora` lists them."""
    names = list(map(str, files))
    seconds = [len(read_audio(file)) / SAMPLE_RATE for file in files]
    zeros = np.zeros(len(files))
    return pa.table(
        {
            "key": names,
            "fingerprint": names,
            "recording": names,
            "channel": [MIX] * len(files),
            "start": zeros,
            "duration": seconds,
        }
    )


def run_measured(command: list[str | Path], cwd: Path | None = None, **variables: str) -> tuple[str, float]:
    """A command's output, and its peak memory in GB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=cwd, env=os.environ | variables) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command[:4])
    return output, usage.ru_maxrss * 1024 / 1e9
