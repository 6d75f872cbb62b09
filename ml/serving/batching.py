"""Gathers the utterances of concurrent requests into batches, for one thread that runs the model."""

import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from ml.models.transcriber import Transcriber
from ml.serving.hearing import hear
from ml.serving.transcript import Segment
from ml.serving.utterances import Utterance

# Waiting for company pays only where a batch is slow, so the wait is a share of the last batch's time.
_WAIT_SHARE, _MAX_WAIT_SECONDS = 0.1, 0.05


@dataclass(frozen=True)
class _Request:
    model: Transcriber
    utterances: list[Utterance]
    answer: Future[list[Segment]] = field(default_factory=Future)


class Batcher:
    def __init__(self, batch_size: int | None = None) -> None:
        # Held while a batch runs. Loading takes it too: transformers changes torch's default type meanwhile.
        self.busy = threading.Lock()
        self.batches = 0
        self._batch_size = batch_size
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def hear(self, model: Transcriber, utterances: list[Utterance]) -> list[Segment]:
        """Blocks until they are heard."""
        request = _Request(model, utterances)
        self._waiting.put(request)
        return request.answer.result()

    def _work(self) -> None:
        wait = 0.0
        while True:
            wait = min(_WAIT_SHARE * self._run_next(wait), _MAX_WAIT_SECONDS)

    def _run_next(self, wait: float) -> float:
        """Returns the seconds of work. It ends, since each caller has one request here at a time."""
        requests = [self._waiting.get()]
        with suppress(queue.Empty):
            while True:
                requests.append(self._waiting.get(timeout=wait))
        with self.busy:
            started = time.perf_counter()
            for model in {id(request.model) for request in requests}:  # two, just after a promotion
                self._answer([request for request in requests if id(request.model) == model])
            return time.perf_counter() - started

    def _answer(self, requests: list[_Request]) -> None:
        utterances = [utterance for request in requests for utterance in request.utterances]
        self.batches += 1
        try:
            segments = iter(hear(requests[0].model, utterances, self._batch_size))
        except Exception as error:
            if len(requests) == 1:
                requests[0].answer.set_exception(error)
            else:  # one request's fault is not the others'
                for request in requests:
                    self._answer([request])
        else:
            for request in requests:
                request.answer.set_result([next(segments) for _ in request.utterances])
