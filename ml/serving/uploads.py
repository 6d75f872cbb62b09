"""Reads a request to OpenAI's transcription route, within the server's limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import numpy as np
from fastapi import Request
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message

from ml.audio.decode import SAMPLE_RATE
from ml.errors import UserError
from ml.serving.sources import stream

RESPONSE_FORMATS = ("json", "text", "verbose_json", "srt", "vtt")

_UPLOAD_SECONDS = 300  # or a stalled client would keep its place in the queue for ever
_MAX_FIELDS = 100


@dataclass(frozen=True)
class Limits:
    max_megabytes: float  # of a request's body
    max_seconds: float  # of its audio
    max_queue: int  # requests being uploaded, waiting or being heard


@dataclass(frozen=True)
class Upload:
    audio: bytes
    response_format: str
    language: str | None


async def read_upload(request: Request, limits: Limits) -> Upload:
    """The audio is only ever the uploaded bytes. No field, and no file's name, is opened."""
    async with _form(request, limits) as form:
        file, response_format = form.get("file"), form.get("response_format", "json")
        if not isinstance(file, UploadFile):
            raise HTTPException(400, "Upload the audio as the multipart field `file`. Paths are not read.")
        if response_format not in RESPONSE_FORMATS:
            raise HTTPException(400, f"response_format must be one of {', '.join(RESPONSE_FORMATS)}.")
        if form.get("stream") == "true" or "word" in form.getlist("timestamp_granularities[]"):
            raise HTTPException(400, "This server offers neither streaming nor the times of words.")
        return Upload(await file.read(), str(response_format), str(form.get("language") or "") or None)


def decode(audio: bytes, limits: Limits) -> list[np.ndarray]:
    """Stops at the limit, whatever length the file's header states."""
    blocks, samples = [], 0
    try:
        for block in stream(audio):
            blocks.append(block)
            samples += len(block)
            if samples > limits.max_seconds * SAMPLE_RATE:
                raise HTTPException(413, f"The audio is longer than the limit of {limits.max_seconds:g} s.")
    except UserError as error:
        raise HTTPException(400, str(error)) from None
    return blocks


@asynccontextmanager
async def _form(request: Request, limits: Limits) -> AsyncIterator[FormData]:
    """Starlette's own limit on a body would not tell the client what the limit is."""
    received = 0

    def check(size: int) -> None:
        if size > limits.max_megabytes * 2**20:
            raise HTTPException(413, f"The upload is larger than the limit of {limits.max_megabytes:g} MB.")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        check(received := received + len(message.get("body", b"")))
        return message

    check(int(request.headers.get("content-length", 0)))
    try:
        async with (
            asyncio.timeout(_UPLOAD_SECONDS),
            Request(request.scope, receive).form(max_files=1, max_fields=_MAX_FIELDS) as form,
        ):
            yield form
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The upload did not end within {_UPLOAD_SECONDS} s.") from None
