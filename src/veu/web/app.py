"""The FastAPI application, the routes that both views share, and error handling."""

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.responses import PlainTextResponse
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from veu.errors import VeuError, format_error
from veu.i18n import negotiate_language
from veu.web import link_routes, mask_routes
from veu.web.context import ContextDependency
from veu.web.session import SessionState
from veu.web.sources import UploadedSource
from veu.web.tasks import HANDLED_ERRORS

router = APIRouter()


def create_app(session: SessionState) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.session = session
    app.add_middleware(_add_error_responses)
    app.mount("/static", StaticFiles(packages=[("veu.web", "static")]))
    for subrouter in (router, mask_routes.router, link_routes.router):
        app.include_router(subrouter)
    return app


@router.put("/uploads/{batch}")
async def receive_upload(batch: str, name: str, request: Request) -> Response:
    """Store the request body as the file `name` in `batch`, and delete any other pending batch."""
    session: SessionState = request.app.state.session
    if batch not in session.pending_uploads:
        while session.pending_uploads:
            session.pending_uploads.popitem()[1].remove()
        session.pending_uploads[batch] = UploadedSource(session.temporary_directory)
    uploads = session.pending_uploads[batch]
    try:
        await uploads.receive(name, request)
    except BaseException:
        session.pending_uploads.pop(batch, uploads).remove()
        raise
    return Response(status_code=204)


@router.post("/language")
def set_language(context: ContextDependency) -> Response:
    context.session.language = negotiate_language(context.get_field("language"))
    return Response(status_code=204)


def _add_error_responses(app: ASGIApp) -> ASGIApp:
    """Wrap `app` so that an exception becomes a plain-text response: 400 for a `VeuError`, else 500."""

    async def call_app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except HANDLED_ERRORS as error:
            status = 400 if isinstance(error, VeuError) else 500
            await PlainTextResponse(format_error(error).encode(errors="replace"), status)(
                scope, receive, send
            )

    return call_app
