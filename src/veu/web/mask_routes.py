"""Routes that open a source, edit its plan, mask it and download the results."""

from fastapi import APIRouter, Response
from starlette.responses import FileResponse

from veu.errors import VeuError
from veu.pipeline.report import save_report
from veu.plan import Anonymity
from veu.web.columns import K_CHOICES, render_columns_page
from veu.web.context import ContextDependency, RequestContext
from veu.web.forms import get_offered_actions, parse_form
from veu.web.masking import MaskWorkflow
from veu.web.outputs import Download, MaskOutput, OutputOptions
from veu.web.sources import DatabaseSource, UploadedSource, validate_url

router = APIRouter()

_MAX_AUTO_AUDIT_ROWS = 100_000
"""An audit's memory grows with the row count, so a larger copy is audited only on request."""


@router.get("/")
def show_start_page(context: ContextDependency) -> Response:
    return context.render_page("start", masking=context.session.masking)


@router.post("/open/files")
def open_files(context: ContextDependency) -> Response:
    with context.claim_upload() as upload:
        return _activate_masking(context, MaskWorkflow.from_source(upload))


@router.post("/open/database")
def open_database(context: ContextDependency) -> Response:
    return _activate_masking(context, MaskWorkflow.from_source(DatabaseSource(context.get_field("url"))))


@router.post("/open/example")
def open_example(context: ContextDependency) -> Response:
    upload = UploadedSource.from_example(context.session.temporary_directory, "patients", context.words)
    return _activate_masking(context, MaskWorkflow.from_source(upload))


@router.get("/mask")
def resume_masking(context: ContextDependency) -> Response:
    return context.redirect(f"mask/{context.session.masking.id}" if context.session.masking else "")


@router.get("/mask/{id}")
def show_masking(id: str, context: ContextDependency) -> Response:
    """Render the workflow's current view: progress, the finished copy or the columns."""
    masking = context.session.masking
    if not masking or masking.id != id:
        return context.redirect("")
    run = masking.run
    if run and run.is_running:
        return context.render_page(
            "running", run=run, view="mask", view_path=f"mask/{id}", label=masking.source.label
        )
    if run and run.result:
        if not masking.audit and run.result.result.row_count <= _MAX_AUTO_AUDIT_ROWS:
            masking.start_audit(run.result)
        return context.render_page("copy", masking=masking, copy=run.result, view_path=f"mask/{id}")
    return render_columns_page(context, masking)


@router.post("/mask/{id}/rule/{table}/{column}")
def choose_rule(id: str, table: str, column: str, context: ContextDependency) -> Response:
    masking = _get_masking_for_edit(context, id)
    column_ref = context.select_item(
        masking.editor.list_columns(context.select_item(list(masking.editor.tables), table)), column
    )
    if not (action := get_offered_actions().get(context.get_field("action"))):
        raise context.create_stale_error()
    masking.choose_rule(column_ref, action, parse_form(action, context.form))
    return show_masking(id, context)


@router.post("/mask/{id}/answer")
def answer_confirmation(id: str, context: ContextDependency) -> Response:
    _get_masking_for_edit(context, id).resolve_confirmation(is_accepted=context.get_field("answer") == "keep")
    return show_masking(id, context)


@router.post("/mask/{id}/plan")
def load_plan(id: str, context: ContextDependency) -> Response:
    with context.claim_upload() as upload:
        _get_masking_for_edit(context, id).load_plan(upload)
    upload.remove()
    return context.redirect(f"mask/{id}")


@router.post("/mask/{id}/key")
def load_key(id: str, context: ContextDependency) -> Response:
    with context.claim_upload() as upload:
        _get_masking_for_edit(context, id).load_key(upload)
    upload.remove()
    return show_masking(id, context)


@router.post("/mask/{id}/k")
def set_k(id: str, context: ContextDependency) -> Response:
    _get_masking_for_edit(context, id).anonymity = Anonymity(
        k=context.select_item(K_CHOICES, context.get_field("k"))
    )
    return show_masking(id, context)


@router.post("/mask/{id}/run")
def start_masking(id: str, context: ContextDependency) -> Response:
    masking, url = _get_masking(context, id), context.get_field("database").strip()
    if context.get_field("choices") not in ("", masking.choices):
        raise context.create_stale_error()
    output_options = OutputOptions(
        masking.anonymity,
        masking.plan_name,
        masking.key_name,
        url and validate_url(url),
        bool(context.get_field("keep_names")),
    )
    masking.start(output_options, context.session.temporary_directory)
    return show_masking(id, context)


@router.post("/mask/{id}/stop")
def stop_masking(id: str, context: ContextDependency) -> Response:
    _get_masking(context, id).stop()
    return show_masking(id, context)


@router.post("/mask/{id}/audit")
def start_audit(id: str, context: ContextDependency) -> Response:
    _get_masking(context, id).start_audit(_get_output(context, id))
    return show_masking(id, context)


@router.get("/mask/{id}/download/report")
def download_report(id: str, context: ContextDependency) -> Response:
    masking, path = _get_masking(context, id), _get_output(context, id).directory / "report"
    if not (masking.audit and masking.audit.result):
        raise context.create_stale_error()
    save_report(masking.audit.result, path, context.words.language, overwrite=True)
    return _create_attachment(Download(path, f"{masking.source.stem}.report.html"))


@router.get("/mask/{id}/download/{artifact}")
def download_artifact(id: str, artifact: str, context: ContextDependency) -> Response:
    if not (file := _get_output(context, id).downloads.get(artifact)):
        raise context.create_stale_error()
    return _create_attachment(file)


def _create_attachment(file: Download) -> Response:
    return FileResponse(file.path, filename=file.name, media_type="application/octet-stream")


def _activate_masking(context: RequestContext, masking: MaskWorkflow) -> Response:
    if not masking.editor.tables:
        raise VeuError(f"{masking.source.label}: has no tables. Check that it is the right database.")
    context.session.set_masking(masking)
    return context.redirect(f"mask/{masking.id}")


def _get_masking(context: RequestContext, id: str) -> MaskWorkflow:
    """Return the open workflow. Raise `VeuError` if its id is not `id`."""
    if not context.session.masking or context.session.masking.id != id:
        raise context.create_stale_error()
    return context.session.masking


def _get_output(context: RequestContext, id: str) -> MaskOutput:
    run = _get_masking(context, id).run
    if not (run and run.result):
        raise context.create_stale_error()
    return run.result


def _get_masking_for_edit(context: RequestContext, id: str) -> MaskWorkflow:
    """Return the workflow `id` after discarding its output or error, which an edit would invalidate."""
    masking = _get_masking(context, id)
    if masking.run:
        masking.stop()
    return masking
