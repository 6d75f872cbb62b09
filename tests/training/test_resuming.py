import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from ml.partial_work import PartialWork
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.settings import AdapterShape, LlamaShape, LoraShape, Wording
from ml.speech_llm.tiny_llama import train_tiny_llama
from ml.speech_llm.training import tune_with_lora, warm_start
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.zipformer.heads import Heads
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.splicing import Spliced, spliced

SETTINGS = TrainingSettings(2, 0.01, 5, augment="strong")


def crashing(folder, after, curve=None):
    """A trainer that saves at each step, and dies in the step after so many."""
    left = itertools.count(after, -1)

    def log(name, value, step):
        if name.endswith("/loss") and (name, value, step) not in curve:
            if not next(left):
                raise KeyboardInterrupt
            curve.append((name, value, step))

    curve = [] if curve is None else curve
    return Trainer(3, log, PartialWork(folder, checkpoint_seconds=0))


def assert_resumes_exactly(train, folder):
    whole_curve, curve, crashes = [], [], 0
    whole = train(replace(crashing(folder, -1, whole_curve), partial_work=None))
    while True:
        try:
            resumed = train(crashing(folder, 5, curve))
            break
        except KeyboardInterrupt:
            crashes += 1
            assert crashes < len(whole_curve)
    assert crashes == (len(whole_curve) - 1) // 5 > 0
    assert curve == whole_curve
    assert whole.keys() == resumed.keys()
    assert [name for name in whole if not torch.equal(whole[name], resumed[name])] == []


def test_a_regularised_transducer_on_spliced_clips_resumes_exactly(tunes, tiny_shape, tune_reader, tmp_path):
    def train(trainer):
        heads = Heads(transducer=True, ctc=True, regularise=True)
        shape = replace(tiny_shape, dropout=0.2)
        zipformer = ZipformerRecogniser.untrained(shape, tunes.texts, 32, 0, heads)
        examples = spliced(tunes, tune_reader, 0.5, seed=0)
        assert isinstance(examples, Spliced)
        zipformer.train(examples, SETTINGS, trainer)
        return zipformer.model.state_dict() | {"batches": torch.tensor(zipformer.batches_trained)}

    assert_resumes_exactly(train, tmp_path)


def test_a_stage_of_several_trainings_resumes_exactly(tunes, tune_reader, tmp_path):
    def train(trainer):
        llm = tmp_path / "llm"
        train_tiny_llama(tunes.texts, LlamaShape(16, 1, 2), "ฟัง", SETTINGS, trainer, llm)
        torch.manual_seed(0)
        model = SpeechLlm.untrained(copy.deepcopy(tune_reader), llm, AdapterShape(1), Wording("ฟัง"))
        warm_start(model, tunes, replace(SETTINGS, epochs=1), trainer)
        tune_with_lora(model, LoraShape(2, 4), tunes, SETTINGS, trainer, 0.3)
        parts = torch.nn.ModuleDict({**model.listener(), "llm": model.backbone.llm})
        return parts.state_dict() | load_file(llm / "model.safetensors")

    assert_resumes_exactly(train, tmp_path / "resume")


def fit(trainer, start=0.0):
    model = torch.nn.Linear(1, 1, bias=False)
    model.weight.data.fill_(start)

    def loss_of(rows):
        return (model.weight - torch.rand(1)).square().sum()

    trainer.train("line", model, loss_of, np.ones(20), TrainingSettings(1, 0.1, 1))
    return model.weight.item()


def test_one_checkpoint_is_kept_and_a_damaged_one_is_not_used(tmp_path, capsys):
    with pytest.raises(KeyboardInterrupt):
        fit(crashing(tmp_path, 9))
    (checkpoint,) = tmp_path.rglob("*.pt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert fit(crashing(tmp_path, -1)) == fit(Trainer(3, lambda *point: None))
    assert "is damaged" in capsys.readouterr().err


def test_a_checkpoint_from_other_starting_weights_is_not_used(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit(crashing(tmp_path, 9))
    assert fit(crashing(tmp_path, -1), start=5) == fit(Trainer(3, lambda *point: None), start=5)
