"""The model that a server answers with, which follows an alias as it moves."""

import logging
import re
import threading
import time
from typing import NamedTuple

from ml.errors import UserError
from ml.models.device import Precision
from ml.models.transcriber import Transcriber
from ml.serving import registry
from ml.serving.resolve import resolve_model
from ml.serving.store import connect_here
from ml.serving.trial import load_and_try

_ALIAS_URI = re.compile(r"models:/([^/]+)@([^/@]+)")
_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class Served(NamedTuple):
    model: Transcriber
    version: str | None  # None for a model that no alias names


class Follower:
    """`served` is replaced whole, and only by a model that works. A request keeps the one it began with."""

    def __init__(self, name: str, language: str | None, precision: Precision, busy: threading.Lock) -> None:
        self._precision, self._busy = precision, busy
        self._name, self._alias = uri.groups() if (uri := _ALIAS_URI.fullmatch(name)) else (name, "")
        self.behind = False
        if self._alias:
            connect_here()
            self.served = self._load(self._wanted())
        else:
            self.served = Served(resolve_model(name, language, precision), None)

    def follow(self, poll_seconds: float) -> None:
        if self._alias:
            threading.Thread(target=self._poll, args=(poll_seconds,), daemon=True).start()

    def _poll(self, poll_seconds: float) -> None:
        failed, retry_at = None, 0.0
        while True:
            time.sleep(poll_seconds)
            wanted = None
            try:
                wanted = self._wanted()
                if wanted == failed and time.monotonic() < retry_at:
                    continue
                if wanted != self.served.version:
                    self.served = self._load(wanted)
                    log.info("Now serving version %s.", wanted)
                failed, self.behind = None, False
            except Exception as error:  # whatever befalls the registry, the server goes on
                if wanted or not self.behind:
                    log.warning("Still serving version %s. %s", self.served.version, error)
                failed, retry_at, self.behind = wanted, time.monotonic() + _RETRY_SECONDS, True

    def _wanted(self) -> str:
        if version := registry.aliases(self._name).get(self._alias):
            return version
        raise UserError(f"{self._name} has no {self._alias} in MLflow. Run `ethai run` and `ethai promote`.")

    def _load(self, version: str) -> Served:
        folder = registry.fetch(f"models:/{self._name}/{version}")
        with self._busy:
            return Served(load_and_try(folder, version, self._precision), version)
