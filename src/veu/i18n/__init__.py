"""Message catalogues in English, Portuguese and Korean.

Each TOML file here has its messages in all three languages. A message's key is the file's stem and its path in
the file, as in `report.title`. A list of two is a singular and a plural, chosen by `count`.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

type Language = Literal["en", "pt", "ko"]
LANGUAGES: tuple[Language, ...] = get_args(Language.__value__)

_DECIMAL_COMMA = str.maketrans(",.", ".,")


class Labelled(Protocol):
    """The interface of a kind, which this layer cannot import."""

    @property
    def name(self) -> str: ...
    @property
    def label(self) -> str: ...


class Message:
    """A message key with its placeholder values, to be translated once the language is known.

    A value is a string, an integer, a kind, another phrase, or a list or tuple of those.
    """

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key, self.values = key, values

    @staticmethod
    def join_parts(parts: Iterable[Message]) -> Message:
        """Return one phrase that lists `parts`, separated by semicolons."""
        return Message("evidence.joined", parts=tuple(parts))

    def __str__(self) -> str:
        return Translator().say(self)

    def __repr__(self) -> str:
        return f"Phrase({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


@dataclass(frozen=True)
class Translator:
    """Translates messages into one language. It returns plain text, which the caller must escape."""

    language: Language = "en"

    def __call__(self, key: str, /, **values: Any) -> str:
        """Return the message `key` formatted with `values`, with localized integers. Raise `KeyError` if unknown."""
        text = self._get_text(*key.split("."))
        if text is None:
            raise KeyError(key)
        if isinstance(text, list):
            text = text[0 if values["count"] == 1 else 1]
        return str(text.format_map({name: self._format_integer(value) for name, value in values.items()}))

    @property
    def tag(self) -> str:
        """The BCP 47 tag, for HTML's `lang` attribute."""
        return "pt-BR" if self.language == "pt" else self.language

    def number(self, value: float, decimals: int = 0) -> str:
        """Return `value` with `decimals` decimal digits and the language's separators."""
        text = f"{value:,.{decimals}f}"
        return text.translate(_DECIMAL_COMMA) if self.language == "pt" else text

    def exact(self, value: float) -> str:
        """Return `value` without rounding, as an epsilon requires."""
        text = repr(value).removesuffix(".0")
        return text.translate(_DECIMAL_COMMA) if self.language == "pt" else text

    def percent(self, fraction: float, decimals: int = 1) -> str:
        """Return `fraction` as a percentage that is never rounded to 0% or 100%."""
        minimum = 10**-decimals
        if 0 < 100 * fraction < minimum:
            return f"<{self.number(minimum, decimals)}%"
        if 0 < 100 * (1 - fraction) < minimum:
            return f">{self.number(100 - minimum, decimals)}%"
        return f"{self.number(100 * fraction, 0 if fraction in (0, 1) else decimals)}%"

    def kind(self, kind: Labelled) -> str:
        return (self.language != "en" and self._get_text("kinds", "kind", kind.name)) or kind.label

    def category(self, name: str) -> str:
        return self._get_text("kinds", "category", name) or name.replace("_", " ")

    def action(self, name: str) -> str:
        return self._get_text("actions", "name", name) or name.capitalize()

    def description(self, action: type) -> str:
        """Return the description of `action`, by default the first line of its docstring."""
        specific = (action.__doc__ or "").partition("\n")[0]
        return self._get_text("actions", "description", action.__name__.lower()) or specific

    def option(self, name: str) -> str:
        return self._get_text("actions", "option", name) or name.capitalize()

    def option_description(self, action: str, name: str, english: str) -> str:
        specific, generic = (
            self._get_text("actions", "help", action, name),
            self._get_text("actions", "help", "any", name),
        )
        return specific or generic or english

    def choice(self, value: str) -> str:
        """Return the label of `value`, one of an option's choices."""
        return self._get_text("actions", "choice", value) or value

    def say(self, phrase: Message) -> str:
        """Return the text of `phrase`. Raise `KeyError` if no catalogue has its key."""
        return self(
            phrase.key, **{name: self._format_argument(value) for name, value in phrase.values.items()}
        )

    def _format_argument(self, value: Any) -> str:
        match value:
            case Message():
                return self.say(value)
            case list() | tuple():
                return (", " if isinstance(value, list) else "; ").join(map(self._format_argument, value))
            case str() | int():
                return str(value)
        return self.kind(value)

    def _format_integer(self, value: object) -> object:
        return self.number(value) if isinstance(value, int) else value

    def _get_text(self, file: str, *path: str) -> Any:
        entry = load_catalogue(file)
        for step in path:
            entry = entry.get(step, {})
        return entry.get(self.language)


def negotiate_language(requested: str | None) -> Language:
    """Return the best language for an `Accept-Language` header or a locale such as `pt_BR.UTF-8`, or English."""
    offers = re.findall(r"(?:^|,)\s*([a-z]+)[^,;]*(?:;\s*q=(\d(?:\.\d*)?))?", (requested or "").lower())
    supported = [
        (float(weight or 1), language)
        for name, weight in offers
        for language in LANGUAGES
        if language == name
    ]
    weight, best = max(supported, key=lambda offer: offer[0], default=(0, LANGUAGES[0]))
    return best if weight else "en"


@cache
def load_catalogue(file: str) -> dict[str, Any]:
    """Return the parsed catalogue whose stem is `file`."""
    return tomllib.loads(Path(__file__).with_name(f"{file}.toml").read_text("utf-8"))
