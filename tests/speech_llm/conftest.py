import copy

import pytest
import torch

from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.settings import AdapterShape, LlamaShape, Wording
from ml.speech_llm.tiny_llama import train_tiny_llama
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings


@pytest.fixture(scope="session")
def llm_folder(tunes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    trainer = Trainer(0, lambda *point: None)
    train_tiny_llama(
        tunes.texts, LlamaShape(32, 2, 4), "ฟัง", TrainingSettings(250, 0.005, 10), trainer, folder
    )
    return folder


@pytest.fixture
def model(tune_reader, llm_folder):
    torch.manual_seed(0)
    return SpeechLlm.untrained(
        copy.deepcopy(tune_reader), llm_folder, AdapterShape(), Wording("ฟัง"), "float32"
    )
