import stat

import pytest

from veu import Key, VeuError


def test_save_creates_private_file_and_never_overwrites(tmp_path):
    path, key = tmp_path / "a.key", Key.generate()
    key.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(VeuError, match="never overwritten"):
        Key.generate().save(path)
    assert Key.load(path) == key


def test_load_accepts_bom_and_crlf(tmp_path, key):
    key.save(tmp_path / "a.key")
    (tmp_path / "b.key").write_bytes(
        b"\xef\xbb\xbf" + (tmp_path / "a.key").read_bytes().replace(b"\n", b"\r\n")
    )
    assert Key.load(tmp_path / "b.key") == key


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a veu key"),
        (b"\xff\xfeSECRET", "not a veu key"),
        (b'version = 1\npurpose = "masking"\nsecret = "SECRET"', "not a veu key"),
        (b'version = 1\npurpose = "masking"\nsecret = "abcd"', "not a veu key"),
        (b'version = 2\nsecret = "SECRET"', "newer veu"),
        (b"SECRET" * 1000, "too large"),
    ],
    ids=range(6),
)
def test_load_rejects_invalid_file_without_quoting_it(tmp_path, content, message):
    (tmp_path / "a.key").write_bytes(content)
    with pytest.raises(VeuError, match=message) as caught:
        Key.load(tmp_path / "a.key")
    assert "SECRET" not in str(caught.value)


def test_repr_omits_secret():
    assert "abab" not in repr(Key(b"ab" * 16))


def test_linkage_key_is_rejected_for_masking(key):
    linkage = Key(key.secret, "linkage")
    assert linkage.derive("use") != key.derive("use")
    with pytest.raises(VeuError, match="linkage key"):
        linkage.require_purpose("masking")
