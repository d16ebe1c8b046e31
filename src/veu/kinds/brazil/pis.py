"""PIS, also called PASEP, NIS and NIT: the number of a worker or of someone on welfare."""

from veu.kinds.codes import make_mod11_check, make_permuting_generator
from veu.kinds.kind import Category, Kind

_CHECK = make_mod11_check((3, 2, 9, 8, 7, 6, 5, 4, 3, 2))

PIS = Kind(
    name="pis",
    category=Category.NATIONAL_ID,
    label="PIS/NIS",
    examples=("120.56412.54-5", "17033259504"),
    headers="pasep nis pis_pasep numero_pis num_pis nr_pis nu_pis",
    ambiguous_headers="pis nit",
    pattern=r"\d(?:[-./ ]?\d){10}",
    check=_CHECK.check_values,
    random_pass_rate=0.1,
    zero_padding_lengths=(9, 11),
    search_pattern=r"\d{3}\.\d{5}\.\d{2}-\d|\d{3}\.\d{4}\.\d{3}-\d",
    replace=make_permuting_generator("pis", _CHECK.wrap_permutation()),
    reversible=True,
)
