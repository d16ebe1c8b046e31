"""Convert OpenDocument styles to Excel's: number formats, bold fonts, column widths and hidden sheets."""

import re
from xml.etree.ElementTree import Element, tostring

from veu.io.formats.excel.archive import parse_xml
from veu.io.formats.excel.book import CellStyle
from veu.io.formats.excel.number_formats import is_date_format, is_time_format
from veu.io.formats.excel.styles import BOLD_FONT

# The short and long format codes of each element.
_TEMPORAL_CODES = {
    "year": ("yy", "yyyy"),
    "month": ("m", "mm"),
    "day": ("d", "dd"),
    "day-of-week": ("ddd", "dddd"),
    "hours": ("h", "hh"),
    "minutes": ("m", "mm"),
    "seconds": ("s", "ss"),
    "am-pm": ("AM/PM", "AM/PM"),
    "text-content": ("@", "@"),
}
_CHARACTERS_PER_UNIT = {"in": 13.0, "cm": 5.1, "mm": 0.51, "pt": 0.18}
_DEFAULT_WIDTH = 11.5


class OdsStyles:
    """The style definitions of one document, and the `cell_styles` converted from them so far."""

    def __init__(self) -> None:
        self.cell_styles = [CellStyle()]
        self._elements: dict[str | None, Element] = {}
        self._indices: dict[tuple[str | None, str | None], int] = {}

    def add_definitions(self, tree: Element) -> None:
        for element in parse_xml(tostring(tree)).iter():
            if element.tag.endswith("style") and "name" in element.attrib:
                self._elements[element.get("name")] = element

    def get_index(self, name: str | None, value_type: str | None) -> int:
        """Return the index in `cell_styles` for the style `name` and `value_type`, adding it on first use."""
        if (name, value_type) not in self._indices:
            code = self._get_format_code(self._get_setting(name, ".", "data-style-name"))
            # OpenDocument identifies a date by its value type, but Excel only by its number format.
            if value_type == "date" and not is_date_format(code):
                code = "yyyy\\-mm\\-dd"
            elif value_type == "time" and not is_time_format(code) and "[" not in str(code):
                code = "hh:mm:ss"
            bold = self._get_setting(name, "text-properties", "font-weight") == "bold"
            self._indices[name, value_type] = len(self.cell_styles)
            self.cell_styles.append(CellStyle(code, BOLD_FONT if bold else ""))
        return self._indices[name, value_type]

    def get_width(self, name: str | None) -> float:
        """Return the width in characters of the column style `name`."""
        length = self._get_setting(name, "table-column-properties", "column-width") or ""
        match = re.fullmatch(r"([\d.]+)(in|cm|mm|pt)", length)
        return round(float(match[1]) * _CHARACTERS_PER_UNIT[match[2]], 2) if match else _DEFAULT_WIDTH

    def is_hidden(self, name: str | None) -> bool:
        return self._get_setting(name, "table-properties", "display") == "false"

    def _get_setting(self, name: str | None, group: str, setting: str) -> str | None:
        """Return the attribute `setting` of the child `group` of the style `name` or its nearest ancestor."""
        if (style := self._elements.get(name)) is None:
            return None
        properties = style.find(f"{group}[@{setting}]")
        return (
            self._get_setting(style.get("parent-style-name"), group, setting)
            if properties is None
            else properties.get(setting)
        )

    def _get_format_code(self, name: str | None) -> int | str:
        """Return the format code of the data style `name`. Of conditional variants, only the first is used."""
        if (style := self._elements.get(name)) is None:
            return 0
        if (variant := style.find("map")) is not None:
            return self._get_format_code(variant.get("apply-style-name"))
        code = "".join(_convert_format_part(part, style.tag) for part in style)
        if style.get("truncate-on-overflow") == "false":
            code = re.sub(r"^([hms]+)", r"[\1]", code)
        return code if code not in ("", "General") else 0


def _convert_format_part(part: Element, style: str) -> str:
    if part.tag == "month" and part.get("textual") == "true":
        return "mmmm" if part.get("style") == "long" else "mmm"
    if part.tag in _TEMPORAL_CODES:
        return _TEMPORAL_CODES[part.tag][part.get("style") == "long"]
    if part.tag in ("text", "currency-symbol"):
        text = part.text or ""
        is_symbol = text == ":" or (style == "percentage-style" and text.strip() == "%")
        return text if is_symbol else _quote_literal(text)
    return _convert_number_format(part) if part.tag in ("number", "scientific-number") else ""


def _convert_number_format(number: Element) -> str:
    decimal_count, min_digit_count = (
        number.get("decimal-places"),
        min(int(number.get("min-integer-digits", 1)), 30),
    )
    if decimal_count is None and min_digit_count <= 1:
        return "General"
    digits = list("0" * min_digit_count or "#")
    if number.get("grouping") == "true":
        digits = list("".join(digits).rjust(4, "#"))
        digits[-3] = "," + digits[-3]
    for text in number.iterfind("embedded-text"):
        index = max(len(digits) - 1 - int(text.get("position", 0)), 0)
        digits[index] += _quote_literal(text.text or "")
    fraction = "0" * min(int(decimal_count or 0), 30)
    return "".join(digits) + (fraction and f".{fraction}") + ("E+00" if number.tag != "number" else "")


def _quote_literal(text: str) -> str:
    return '"' + text.replace('"', "") + '"' if text else ""
