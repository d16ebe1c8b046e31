"""The size limit of a JSON document, at its real value."""

import pytest

from veu.errors import VeuError
from veu.io import limits, open_source
from veu.io.content import Content
from veu.io.table import Layout


def create_document(size):
    return '{"a":"' + "x" * (size - 8) + '"}'


@pytest.mark.parametrize(
    ("name", "template"),
    [("a.json", "%s"), ("a.json", "[1,%s,2]"), ("a.json", '{"data":[%s]}'), ("a.jsonl", "{}\n%s\n{}\n")],
)
def test_document_limit_is_exact(workspace, name, template):
    with open_source(workspace.save(template % create_document(limits.MAX_ROW_BYTES), name)) as source:
        assert len(source.tables) == 1
    path = workspace.save(template % create_document(limits.MAX_ROW_BYTES + 1), name)
    with pytest.raises(VeuError, match="limit of 16 MB"), open_source(path):
        pass


def test_oversized_object_is_refused_before_its_end_is_read(workspace, monkeypatch):
    member = f'"a":"{"x" * 1000}",'
    path = workspace.save("{" + member * (3 * limits.MAX_ROW_BYTES // len(member)) + '"z":1}', "a.json")
    offsets, read = [], Content.read
    monkeypatch.setattr(
        Content, "read", lambda content, offset, size: offsets.append(offset) or read(content, offset, size)
    )
    # Without a declared encoding, detection reads through an ASCII file.
    with pytest.raises(VeuError, match="limit of 16 MB"), open_source(path, {"a": Layout("utf-8")}):
        pass
    assert max(offsets) <= limits.MAX_ROW_BYTES
