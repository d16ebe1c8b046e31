"""The server's in-memory state."""

from dataclasses import dataclass, field
from pathlib import Path

from veu.i18n import Language
from veu.web.linking import LinkWorkflow
from veu.web.masking import MaskWorkflow
from veu.web.sources import UploadedSource
from veu.web.tasks import stop_all_tasks


@dataclass
class SessionState:
    """The state of the only user, who has at most one source to mask and one pair of files to link."""

    temporary_directory: Path
    language: Language | None = None
    """None means the browser's language."""
    masking: MaskWorkflow | None = None
    linking: LinkWorkflow = field(default_factory=LinkWorkflow)
    pending_uploads: dict[str, UploadedSource] = field(default_factory=dict)
    """Uploads that no form has claimed yet, by the batch id that the script generated."""

    def set_masking(self, masking: MaskWorkflow) -> None:
        """Close the current workflow, if any, and replace it with `masking`."""
        if self.masking:
            self.masking.close()
        self.masking = masking

    def close(self) -> None:
        stop_all_tasks()
