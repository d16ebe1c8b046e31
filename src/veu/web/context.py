"""The per-request context: session state, submitted form and template rendering."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any
from urllib.parse import parse_qs, urlencode

import jinja2
from fastapi import Depends, Request
from starlette.responses import HTMLResponse, RedirectResponse

from veu.errors import VeuError
from veu.i18n import Translator, negotiate_language
from veu.web.session import SessionState
from veu.web.sources import UploadedSource

_MAX_FORM_BYTES = 4 << 20
_LANGUAGE_NAMES = {"en": "English", "pt": "Português", "ko": "한국어"}


@dataclass(frozen=True)
class RequestContext:
    """A request with its session, translator and parsed form."""

    request: Request
    session: SessionState
    words: Translator
    form: dict[str, list[str]]

    def get_field(self, name: str) -> str:
        return self.form.get(name, [""])[0]

    def get_query_int(self, name: str) -> int:
        """Return the query parameter `name`, or 0 if it is missing or invalid."""
        text = self.request.query_params.get(name, "")
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0

    def select_item[Item](self, items: Sequence[Item], selected_index: str | int) -> Item:
        """Return the item at `selected_index`, or raise `VeuError`.

        Forms refer to tables and columns by index, since a browser normalizes line endings in names.
        """
        for index, item in enumerate(items):
            if str(index) == str(selected_index):
                return item
        raise self.create_stale_error()

    def create_stale_error(self) -> VeuError:
        """Return the error for a form that no longer matches the session."""
        return VeuError(self.words("ui.stale"))

    @contextmanager
    def claim_upload(self) -> Iterator[UploadedSource]:
        """Yield the pending upload that the form names, and delete it if the block raises."""
        if not (upload := self.session.pending_uploads.pop(self.get_field("upload"), None)):
            raise self.create_stale_error()
        try:
            yield upload
        except BaseException:
            upload.remove()
            raise

    def build_url(self, path: str, **changes: object) -> str:
        """Return the URL of `path` with the current query updated by `changes`, omitting empty and zero values."""
        query = {name: value for name, value in (dict(self.request.query_params) | changes).items() if value}
        return f"{self.base}/{path}" + f"?{urlencode(query)}" * bool(query)

    @property
    def base(self) -> str:
        return str(self.request.scope["root_path"])

    def redirect(self, path: str) -> RedirectResponse:
        return RedirectResponse(f"{self.base}/{path}", 303)

    def render_page(self, template: str, **values: Any) -> HTMLResponse:
        """Render `template` with `values`, in the user's language."""

        def say(key: str, **values: Any) -> str:
            return self.words(f"ui.{key}", **values)

        common_values = {"say": say, "words": self.words, "base": self.base, "build_url": self.build_url}
        page = _get_template_environment().get_template(f"{template}.html")
        return HTMLResponse(page.render(common_values | values, languages=_LANGUAGE_NAMES))


@dataclass(frozen=True)
class Pagination:
    """One page of a list of `total` items, with `requested_page` clamped to the last page."""

    requested_page: int
    total: int
    size: int

    @property
    def number(self) -> int:
        return min(self.requested_page, max(self.total - 1, 0) // self.size)

    @property
    def start(self) -> int:
        return self.number * self.size

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)


async def _create_context(request: Request) -> RequestContext:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise VeuError(
                f"The form is over the limit of {_MAX_FORM_BYTES >> 20} MB. Shorten what you typed."
            )
    session: SessionState = request.app.state.session
    words = Translator(session.language or negotiate_language(request.headers.get("accept-language")))
    return RequestContext(
        request, session, words, parse_qs(body.decode(errors="replace"), keep_blank_values=True)
    )


ContextDependency = Annotated[RequestContext, Depends(_create_context)]


@cache
def _get_template_environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("veu.web"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
