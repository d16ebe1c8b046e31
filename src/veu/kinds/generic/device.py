"""Identifiers of a phone, a computer or a session."""

from veu.kinds.codes import LUHN, make_permuting_generator, make_scrambling_generator, preserve_prefix
from veu.kinds.kind import Category, Kind

IMEI = Kind(
    name="imei",
    category=Category.NETWORK,
    label="IMEI",
    examples=("490154203237518", "35-209900-176148-1"),
    headers="imei",
    pattern=r"(?:01|3[35]|4[459]|5[0-4]|86|9[19])[- ]?\d{6}[- ]?\d{6}[- ]?\d",
    check=LUHN.check_values,
    random_pass_rate=0.1,
    replace=make_permuting_generator(
        "imei", LUHN.wrap_permutation(preserve_prefix(8))
    ),  # The first eight digits identify only the model.
    reversible=True,
)

DEVICE_ID = Kind(
    name="device_id",
    category=Category.NETWORK,
    label="device identifier",
    examples=("9774d56d682e549c", "6d92078a-8246-4ba4-ae5b-76104861e7dc"),
    headers="advertising_id android_id idfa idfv gaid adid udid imsi iccid 광고식별자",
    ambiguous_headers="device_id device_uuid id_dispositivo 기기id 단말기id 기기식별자",
    loose_pattern=r"[0-9A-Fa-f-]{14,}",
    replace=make_scrambling_generator("id"),
    reversible=True,
)

SESSION_ID = Kind(
    name="session_id",
    category=Category.NETWORK,
    label="session identifier",
    examples=("da1d518a93caa7e6a2710d1225f0a74e", "k3J9xQ2mVb7LpZ4tWc8R"),
    headers="jsessionid phpsessid sessid session_key cookie_id",
    ambiguous_headers=(
        "session session_id session_uuid sid sess sessao id_sessao visitor_id anonymous_id 세션 세션id 세션키"
    ),
    loose_pattern=r"(?=.*[A-Za-z])[\w.%:+/=-]{16,}",
    replace=make_scrambling_generator("id"),
    reversible=True,
)
