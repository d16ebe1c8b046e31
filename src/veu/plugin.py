"""The public API for plugins: packages that add a kind, an action, a recognizer or a file format.

See docs/plugins.md. The imports are lazy, so a plugin loads only the parts of veu that it uses.
"""

from veu.errors import VeuError
lazy from veu.actions.action import Action, ActionContext, SqlColumn, describe_option
lazy from veu.io.formats.format import Format, Input, Output
lazy from veu.io.memory.table import MemoryTable
lazy from veu.io.sink import TableTask, TableWriter, Writers
lazy from veu.io.table import Batch, LazyBatch, Table
lazy from veu.kinds.codes import make_scrambling_generator
lazy from veu.kinds.kind import Category, Kind, SurrogateConfig
lazy from veu.recognizers.base import Match, PatternRecognizer, Recognizer, Scope
lazy from veu.recognizers.cells import Cells
lazy from veu.text.spans import Spans, find_spans

__all__ = [
    "Action",
    "ActionContext",
    "Batch",
    "Category",
    "Cells",
    "Format",
    "Input",
    "Kind",
    "LazyBatch",
    "Match",
    "MemoryTable",
    "Output",
    "PatternRecognizer",
    "Recognizer",
    "Scope",
    "Spans",
    "SqlColumn",
    "SurrogateConfig",
    "Table",
    "TableTask",
    "TableWriter",
    "VeuError",
    "Writers",
    "describe_option",
    "find_spans",
    "make_scrambling_generator",
]
