"""Read and write fonts, fills, borders and alignment, keeping only numbers, colours and allowlisted keywords."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from veu.io.formats.excel.book import CellStyle
from veu.io.formats.excel.markup import escape_xml_attribute

_ALLOWED_ELEMENTS = set(
    "font b i u strike sz color name vertAlign fill patternFill fgColor bgColor "
    "border left right top bottom diagonal alignment".split()
)
_ALLOWED_ATTRIBUTES = set(
    "val rgb indexed tint patternType style horizontal vertical wrapText indent textRotation".split()
)
_ALLOWED_VALUE = re.compile(
    r"\d{1,3}(?:\.\d{1,2})?|-?0\.\d+|true|false|none|solid|gray125|single|double|superscript|subscript"
    r"|thin|medium|thick|hair|dashed|dotted|left|center|centerContinuous|right|justify|top|bottom"
    r"|Aptos(?: Narrow)?|Arial(?: Narrow)?|Calibri|Cambria|Consolas|Courier New|Helvetica|Segoe UI|Tahoma"
    r"|Times New Roman|Verdana|Liberation (?:Sans|Serif)|Malgun Gothic|맑은 고딕|굴림|돋움|바탕|나눔고딕"
)
_COLOUR = re.compile(r"(?:[0-9A-Fa-f]{2}){3,4}")
_THEME_ORDER = "lt1 dk1 lt2 dk2 accent1 accent2 accent3 accent4 accent5 accent6 hlink folHlink".split()
_FIRST_CUSTOM_FORMAT = 164

_DEFAULT_FONT = '<font><sz val="11"/><name val="Calibri"/></font>'
BOLD_FONT = _DEFAULT_FONT.replace("<font>", "<font><b/>")
_NO_FILL = '<fill><patternFill patternType="none"/></fill>'
_RESERVED_FILL = '<fill><patternFill patternType="gray125"/></fill>'


def read_styles(style_sheet: Element, theme: Element | None) -> list[CellStyle]:
    """Return the cell styles of `style_sheet`. The output has no theme, so `theme` colours are resolved to RGB."""
    colours = {} if theme is None else _read_theme_colours(theme)
    codes = {
        element.get("numFmtId"): element.get("formatCode", "")
        for element in style_sheet.iterfind("numFmts/numFmt")
    }
    fonts, fills, borders = (
        {
            str(index): _sanitize_element(element, colours)
            for index, element in enumerate(style_sheet.iterfind(f"{group}/*"))
        }
        for group in ("fonts", "fills", "borders")
    )

    def read_style(entry: Element) -> CellStyle:
        number = entry.get("numFmtId", "0")
        return CellStyle(
            codes.get(number) or (int(number) if 0 <= int(number) < _FIRST_CUSTOM_FORMAT else 0),
            fonts.get(entry.get("fontId", "0"), ""),
            fills.get(entry.get("fillId", "0"), ""),
            borders.get(entry.get("borderId", "0"), ""),
            "".join(_sanitize_element(element, colours) for element in entry.iterfind("alignment")),
        )

    return [read_style(entry) for entry in style_sheet.iterfind("cellXfs/xf")] or [CellStyle()]


def _read_theme_colours(theme: Element) -> dict[str, str]:
    """Return the ARGB value of each colour in `theme`, by its index as a string."""
    return {
        str(index): "FF" + (colour.get("lastClr") or colour.get("val", ""))
        for index, name in enumerate(_THEME_ORDER)
        for colour in theme.iterfind(f"themeElements/clrScheme/{name}/*")
    }


def _sanitize_element(element: Element, colours: dict[str, str]) -> str:
    """Serialize `element` with only allowlisted tags, attributes and values."""
    attributes = dict(element.attrib)
    if attributes.get("theme") in colours:
        attributes["rgb"] = colours[attributes["theme"]]
    attributes_xml = "".join(
        f' {name}="{value}"'
        for name, value in attributes.items()
        if name in _ALLOWED_ATTRIBUTES and (_COLOUR if name == "rgb" else _ALLOWED_VALUE).fullmatch(value)
    )
    children_xml = "".join(
        _sanitize_element(child, colours) for child in element if child.tag in _ALLOWED_ELEMENTS
    )
    if element.tag == "name" and not attributes_xml:
        attributes_xml = ' val="Calibri"'
    if (attributes or element.tag == "fill") and not attributes_xml and not children_xml:
        return ""
    return (
        f"<{element.tag}{attributes_xml}>{children_xml}</{element.tag}>"
        if element.tag in _ALLOWED_ELEMENTS
        else ""
    )


def format_styles_xml(styles: Sequence[CellStyle]) -> str:
    """Return the content of a style sheet whose style indices are those of `styles`."""
    codes: dict[str, int] = {}
    fonts = {styles[0].font or _DEFAULT_FONT: 0}
    fills = {_NO_FILL: 0, _RESERVED_FILL: 1}
    borders = {"<border/>": 0}

    def get_index(indices: dict[str, int], xml: str) -> int:
        return indices.setdefault(xml, len(indices)) if xml else 0

    def format_entry(style: CellStyle) -> str:
        code = style.number_format
        number = code if isinstance(code, int) else _FIRST_CUSTOM_FORMAT + get_index(codes, code)
        return (
            f'<xf numFmtId="{number}" fontId="{get_index(fonts, style.font)}" fillId="{get_index(fills, style.fill)}" '
            f'borderId="{get_index(borders, style.border)}" xfId="0" applyNumberFormat="1" applyFont="1" '
            f'applyFill="1" applyBorder="1" applyAlignment="1">{style.alignment}</xf>'
        )

    entries = [format_entry(style) for style in styles]
    groups = {
        "numFmts": [
            f'<numFmt numFmtId="{_FIRST_CUSTOM_FORMAT + number}" formatCode="{escape_xml_attribute(code)}"/>'
            for code, number in codes.items()
        ],
        "fonts": list(fonts),
        "fills": list(fills),
        "borders": list(borders),
        "cellStyleXfs": ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'],
        "cellXfs": entries,
        "cellStyles": ['<cellStyle name="Normal" xfId="0" builtinId="0"/>'],
    }
    return "".join(
        f'<{tag} count="{len(items)}">{"".join(items)}</{tag}>' for tag, items in groups.items() if items
    )
