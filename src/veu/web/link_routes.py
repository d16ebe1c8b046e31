"""Routes that link two uploaded files."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response

from veu.errors import VeuError
from veu.linkage.plot import plot_match_probabilities
from veu.web.context import ContextDependency, Pagination, RequestContext
from veu.web.linking import LinkParty, LinkResult, LinkWorkflow
from veu.web.sources import UploadedSource

router = APIRouter(prefix="/link")

_PAGE_SIZE = 20


@router.get("")
def show_linking(context: ContextDependency) -> Response:
    linking = context.session.linking
    run = linking.run
    if run and run.is_running:
        label = ", ".join(party.upload.label for _, party in sorted(linking.parties.items()))
        return context.render_page("running", run=run, view="link", view_path="link", label=label)
    if run and run.result:
        return _render_pairs_page(context, linking, run.result)
    return context.render_page("link", linking=linking, view_path="link")


@router.post("/file/{letter}")
def add_file(letter: Literal["a", "b"], context: ContextDependency) -> Response:
    with context.claim_upload() as upload:
        context.session.linking.set_party(letter, LinkParty.from_upload(upload))
    return show_linking(context)


@router.post("/example")
def add_example(context: ContextDependency) -> Response:
    for letter, name in (("a", "patients"), ("b", "registry")):
        context.session.linking.set_party(
            letter,
            LinkParty.from_upload(
                UploadedSource.from_example(context.session.temporary_directory, name, context.words)
            ),
        )
    return show_linking(context)


@router.post("/table/{letter}")
def choose_table(letter: Literal["a", "b"], context: ContextDependency) -> Response:
    linking = _get_linking(context)
    party = linking.parties[letter]
    table = context.select_item(list(party.tables), context.get_field("table"))
    linking.set_party(letter, replace(party, table=table, id=party.tables[table].id))
    return show_linking(context)


@router.post("/run")
def start_linking(context: ContextDependency) -> Response:
    linking = _get_linking(context)
    if len(linking.parties) < 2:
        raise context.create_stale_error()
    columns = {letter: list(party.side.findings) for letter, party in linking.parties.items()}
    fields = {
        name: [
            context.select_item(columns["b"], part) for part in context.form.get(f"field{index}", []) if part
        ]
        for index, name in enumerate(columns["a"])
    }
    if not any(fields.values()):
        raise VeuError(context.words("ui.link.no_fields"))
    for letter, party in linking.parties.items():
        party.id = context.select_item(columns[letter], context.get_field(f"id_{letter}"))
    linking.fields = {name: parts for name, parts in fields.items() if parts}
    linking.many_to_one = bool(context.get_field("many"))
    linking.start()
    return show_linking(context)


@router.post("/stop")
def stop_linking(context: ContextDependency) -> Response:
    context.session.linking.stop()
    return context.redirect("link")


@router.get("/download")
def download_pairs(context: ContextDependency) -> Response:
    run = context.session.linking.run
    if not (run and run.result):
        raise context.create_stale_error()
    with tempfile.TemporaryDirectory(dir=context.session.temporary_directory) as directory:
        run.result.run.save(path := Path(directory, "pairs.csv"))
        headers = {"Content-Disposition": 'attachment; filename="pairs.csv"'}
        return Response(path.read_bytes(), headers=headers, media_type="text/csv")


def _get_linking(context: RequestContext) -> LinkWorkflow:
    """Return the link workflow. Raise `VeuError` if the form was rendered for other files."""
    if not context.session.linking.id or context.get_field("files") != context.session.linking.id:
        raise context.create_stale_error()
    return context.session.linking


def _render_pairs_page(context: RequestContext, linking: LinkWorkflow, link_result: LinkResult) -> Response:
    pagination, show_originals = (
        Pagination(context.get_query_int("page"), link_result.pairs.height, _PAGE_SIZE),
        context.get_query_int("originals"),
    )
    pairs = link_result.pairs[pagination.start : pagination.end]
    return context.render_page(
        "pairs",
        linking=linking,
        view_path="link",
        links=link_result.run.links,
        plot=plot_match_probabilities(link_result.run.links.matching.probabilities, None, context.words),
        pagination=pagination,
        pairs=pairs.rows(),
        show_originals=show_originals,
        originals={
            side: linking.read_originals(side, pairs[f"id_{side}"].to_list())
            for side in "ab"
            if show_originals
        },
    )
