"""OpenAI's transcription route and a health route."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.exceptions import HTTPException

from ml.models.transcriber import Transcriber
from ml.serving.batching import Batcher
from ml.serving.following import Follower
from ml.serving.formats import as_srt, as_vtt
from ml.serving.hearing import in_groups, transcript_of
from ml.serving.transcript import Transcript
from ml.serving.uploads import Limits, Upload, decode, read_upload
from ml.serving.utterances import utterances

VERSION_HEADER = "X-Model-Version"

_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
_TURN_SECONDS = 60.0
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


def create_app(follower: Follower, batcher: Batcher, limits: Limits, key: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)
    app.add_exception_handler(HTTPException, _as_openai_error)
    app.add_exception_handler(Exception, _as_openai_error)
    threads = ThreadPoolExecutor(limits.max_queue)
    queued = answered = 0

    def transcribe(model: Transcriber, audio: bytes) -> Transcript:
        """A long recording takes its turn a batch at a time, so that short ones do not wait for all of it."""
        blocks = decode(audio, limits)
        groups = in_groups(utterances(blocks, model.max_seconds), _TURN_SECONDS)
        segments = [segment for group in groups for segment in batcher.hear(model, group)]
        return transcript_of(segments, sum(map(len, blocks)))

    @app.post("/v1/audio/transcriptions")
    async def transcriptions(request: Request) -> Response:
        nonlocal queued, answered
        _check_key(request, key)
        if queued >= limits.max_queue:
            full = f"The queue is at its limit of {limits.max_queue} requests. Try again shortly."
            raise HTTPException(429, full, {"Retry-After": "1"})
        queued += 1
        try:
            upload, served = await read_upload(request, limits), follower.served
            transcript = await asyncio.wrap_future(threads.submit(transcribe, served.model, upload.audio))
        finally:
            queued -= 1
        answered += 1
        response = _response(transcript, upload)
        if served.version:
            response.headers[VERSION_HEADER] = served.version
        return response

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {
            "status": "behind" if follower.behind else "ok",
            "version": follower.served.version,
            "queued": queued,
            "answered": answered,
            "batches": batcher.batches,
            "limits": asdict(limits),
        }

    return app


def _check_key(request: Request, key: str | None) -> None:
    given = request.headers.get("authorization", "")
    if key and not secrets.compare_digest(given.encode(), f"Bearer {key}".encode()):
        raise HTTPException(401, "Send the server's key as a bearer token.", {"WWW-Authenticate": "Bearer"})


def _response(transcript: Transcript, upload: Upload) -> Response:
    answer: dict[str, Any] = {"text": transcript.text, "fell_back": transcript.fell_back}
    match upload.response_format:
        case "text":
            return PlainTextResponse(f"{transcript.text}\n")
        case "srt":
            return PlainTextResponse(as_srt(transcript))
        case "vtt":
            return PlainTextResponse(as_vtt(transcript))
        case "verbose_json":
            segments = [{"id": place, **asdict(one)} for place, one in enumerate(transcript.segments)]
            answer |= {
                "language": upload.language or "und",
                "duration": transcript.seconds,
                "segments": segments,
            }
    return JSONResponse(answer)


async def _as_openai_error(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        error = HTTPException(500, "The model failed on this request. The server's log has the cause.")
    kind = _ERROR_TYPES.get(error.status_code, "invalid_request_error")
    body = {"error": {"message": error.detail, "type": kind, "param": None, "code": None}}
    return JSONResponse(body, error.status_code, error.headers)
