"""The state of masking one source."""

import secrets
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from veu.actions import Action
from veu.crypto.key import Key
from veu.errors import VeuError
from veu.plan import Anonymity, Plan
from veu.plan.reading import read_rule
from veu.planning.foreign_keys import ColumnRef
from veu.report.records import Report
from veu.web.forms import validate_no_file_actions
from veu.web.outputs import MaskOutput, OutputOptions, audit_output, create_output
from veu.web.plan_editor import PlanEditor
from veu.web.risk_estimator import RiskEstimator
from veu.web.sources import InputSource, UploadedSource
from veu.web.tasks import Task


@dataclass(frozen=True)
class InvalidRule:
    """A rule that failed validation. The form keeps showing it, and masking is blocked until it is fixed."""

    action: type[Action]
    options: dict[str, Any]
    error_message: str


@dataclass(frozen=True)
class Confirmation:
    """A change that would expose direct identifiers, pending the user's confirmation."""

    editor: PlanEditor
    column_refs: list[ColumnRef]
    plan_name: str | None = None


@dataclass
class MaskWorkflow:
    """A source, the user's settings for it and the background tasks."""

    source: InputSource
    editor: PlanEditor
    risk_estimator: RiskEstimator
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    """Part of the URL, so that a tab left open on an earlier source cannot change this one."""
    invalid_rules: dict[ColumnRef, InvalidRule] = field(default_factory=dict)
    confirmation: Confirmation | None = None
    plan_name: str | None = None
    key_name: str | None = None
    anonymity: Anonymity = field(default_factory=Anonymity)
    run: Task[MaskOutput] | None = None
    audit: Task[Report] | None = None

    @staticmethod
    def from_source(source: InputSource) -> MaskWorkflow:
        with source.rewrite_error_paths():
            return MaskWorkflow(
                source, PlanEditor.open(source.location, Key.generate()), RiskEstimator(source)
            )

    @property
    def choices(self) -> str:
        """A version of the settings, so that a tab cannot start a run with settings that it has not displayed."""
        return f"{self.editor.serial}-{self.anonymity.k}"

    def choose_rule(self, column_ref: ColumnRef, action: type[Action], options: dict[str, Any]) -> None:
        """Set the rule of `column_ref`, or record it as invalid. If `action` changes, `options` are ignored."""
        self.risk_estimator.cancel()
        if action is not self.get_action(column_ref):
            options = self.editor.get_initial_options(column_ref, action)
        try:
            editor = self.editor.with_rule(
                column_ref, read_rule(options | {"action": action.__name__.lower()})
            )
        except VeuError as error:
            self.invalid_rules[column_ref] = InvalidRule(
                action, options, str(error).rpartition(f"{column_ref}: ")[2]
            )
        else:
            self.invalid_rules.pop(column_ref, None)
            self._propose_editor(editor)

    def get_action(self, column_ref: ColumnRef) -> type[Action]:
        return (
            self.invalid_rules[column_ref].action
            if column_ref in self.invalid_rules
            else type(self.editor.get_rule(column_ref))
        )

    def load_plan(self, upload: UploadedSource) -> None:
        with upload.rewrite_error_paths(), self.source.rewrite_error_paths():
            validate_no_file_actions(plan := Plan.load(upload.location), upload.label)
            self._propose_editor(PlanEditor.open(self.source.location, self.editor.key, plan), upload.label)

    def load_key(self, upload: UploadedSource) -> None:
        with upload.rewrite_error_paths():
            self.editor = replace(self.editor, key=Key.load(upload.location).require_purpose("masking"))
        self.key_name = upload.label

    def resolve_confirmation(self, is_accepted: bool) -> None:
        if self.confirmation and is_accepted:
            self._accept_editor(self.confirmation.editor, self.confirmation.plan_name)
        self.confirmation = None

    def start(self, output_options: OutputOptions, temporary_directory: Path) -> None:
        """Start masking in the background. Raise `VeuError` if a rule is invalid."""
        if self.invalid_rules:
            column_ref, invalid_rule = next(iter(self.invalid_rules.items()))
            raise VeuError(f"{column_ref}: {invalid_rule.error_message}")
        self.stop()
        self.run = Task(
            partial(create_output, self.source, self.editor, output_options, temporary_directory),
            MaskOutput.remove,
        )

    def start_audit(self, copy: MaskOutput) -> None:
        self.stop_audit()
        self.audit = Task(partial(audit_output, self.source, copy))

    def stop_audit(self) -> None:
        if self.audit:
            self.audit.cancel()
        self.audit = None

    def stop(self) -> None:
        """Cancel all tasks and discard the output."""
        self.risk_estimator.cancel()
        self.stop_audit()
        if self.run:
            self.run.cancel()
        self.run = None

    def close(self) -> None:
        self.stop()
        self.source.remove()

    def _propose_editor(self, editor: PlanEditor, plan_name: str | None = None) -> None:
        """Accept `editor`, or request confirmation if it exposes more direct identifiers."""
        already_exposed = set(self.editor.exposed_columns)
        if newly_exposed := [
            column_ref for column_ref in editor.exposed_columns if column_ref not in already_exposed
        ]:
            self.confirmation = Confirmation(editor, newly_exposed, plan_name)
        else:
            self._accept_editor(editor, plan_name)

    def _accept_editor(self, editor: PlanEditor, plan_name: str | None) -> None:
        self.editor, self.confirmation = editor, None
        if plan_name:
            self.plan_name, self.invalid_rules = plan_name, {}
