"""The review's page."""

import html
import os
import secrets
import socket
import threading
from string import Template
from typing import Any, Self

from optitrack.review.ledger import ContradictionError
from optitrack.review.outputs import Outputs
from optitrack.review.scene import scene, static
from optitrack.review.session import Review

try:
    import uvicorn
    from fastapi import FastAPI, Request, Response
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import HTMLResponse, JSONResponse
    from pydantic import BaseModel
except ImportError as error:
    raise ImportError(
        "the review page needs FastAPI and uvicorn: install optitrack's review extra"
    ) from error

LONGEST_REQUEST = 10_000


class Named(BaseModel):
    annotator: str


class About(Named):
    id: int
    side: str


class Said(About):
    partners: list[int] | None
    insist: bool = False


def application(review: Review, token: str, outputs: Outputs | None = None) -> FastAPI:
    """Serves the page and its actions to requests that carry ``?token=``."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, handle: Any) -> Response:
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
            return JSONResponse(
                {"detail": "open the whole address that optitrack printed, with its token"}, 403
            )
        if (
            request.method == "POST"
            and int(request.headers.get("content-length", LONGEST_REQUEST)) >= LONGEST_REQUEST
        ):
            return JSONResponse({"detail": f"a request must be under {LONGEST_REQUEST:,} bytes"}, 413)
        return await handle(request)

    def refuse(_: Request, error: Exception) -> Response:
        status = 409 if isinstance(error, ContradictionError) else 500 if isinstance(error, OSError) else 400
        return JSONResponse(
            {
                "detail": "the request is malformed"
                if isinstance(error, RequestValidationError)
                else str(error)
            },
            status,
        )

    for kind in (ValueError, RuntimeError, OSError, RequestValidationError):
        app.add_exception_handler(kind, refuse)

    def state(annotator: str, message: str = "") -> dict[str, Any]:
        with review.lock:
            question = review.next(annotator)
            return {
                "message": message,
                "progress": review.progress._asdict(),
                "question": question and {"id": str(question.id), "side": question.side},
                "html": question and scene(question),
            }

    @app.get("/")
    def page() -> Response:
        nonce = secrets.token_urlsafe()
        text = Template(static("page.html")).substitute(
            style=static("scene.css"), script=static("page.js"), nonce=nonce
        )
        policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; "
        policy += f"script-src 'nonce-{nonce}'"
        return HTMLResponse(
            text, headers={"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
        )

    @app.post("/api/next")
    def following(body: Named) -> dict[str, Any]:
        return state(body.annotator)

    @app.post("/api/answer")
    def answer(body: Said) -> dict[str, Any]:
        stored = review.answer(body.id, body.side, body.partners, body.annotator, insist=body.insist)
        return state(body.annotator, f"Saved {stored}")

    @app.post("/api/skip")
    def skip(body: About) -> dict[str, Any]:
        review.skip(body.id, body.side, body.annotator)
        return state(body.annotator, f"Skipped {body.id}")

    @app.post("/api/undo")
    def undo(body: Named) -> dict[str, Any]:
        review.undo(body.annotator)
        return state(body.annotator, "Undone")

    @app.post("/api/export")
    def export(body: Named) -> dict[str, Any]:
        if outputs is None:
            raise ValueError("this review has no output file; its result is review.lineage in Python")
        return state(body.annotator, outputs.export(review))

    return app


class Page:
    """A review's page, served from a background thread at ``url`` until it is closed."""

    def __init__(self, review: Review, output: str | os.PathLike[str] | None, host: str, port: int) -> None:
        token = secrets.token_urlsafe(24)
        app = application(review, token, None if output is None else Outputs.at(output))
        listener = socket.create_server((host, port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = "http://{}:{}/?token={}".format(*listener.getsockname(), token)
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Review at {self.url}"

    def _repr_html_(self) -> str:
        return f'<iframe src="{html.escape(self.url)}" width="100%" height="760" style="border:0"></iframe>'
