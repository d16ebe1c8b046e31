"""What a column's name says about it, in any of its spellings: `NM_MAE`, `dtNasc`, `수하인명`, `$.user.phone`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from veu.detect.evidence import HINTS, LEANS, SAYS, SUGGESTS, Clue
from veu.detect.header_words import SKIPPED, Role
from veu.i18n import Phrase
from veu.kinds import Category, Kind, all_kinds
from veu.kinds.generic.name import FULL_NAME
from veu.kinds.generic.shaped import MEMBER_NUMBER
from veu.kinds.generic.street_address import HOUSE_NUMBER, STREET_ADDRESS
from veu.kinds.non_identifying import AGE, ORGANIZATION
from veu.text.normalization import normalize_text

_CAMEL_HUMP = re.compile(r"(?<=[a-zà-ÿ])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_TOKEN = re.compile(r"ipv[46]|last4|[a-z]+|[가-힣]+")
_INITIALS = re.compile(r"(?:\w\.)+\w?")
# What programs call a column that has no name: `column_3`, `Unnamed: 3`, `V3`, `_c3`, `...3`.
_PLACEHOLDER = re.compile(
    r"(?i)[_.]*(?:col\w{0,3}|field|campo|unnamed|var|컬럼|열|필드|[a-z])?[ _:]*\d[\d_.]*"
)
_NUMBER_FIRST, _NUMBER_LAST = ("num", "nr", "nu", "nro", "n"), ("no", "num", "nbr", "nr")
_MAP_KEY = ".*key"
_DBASE_LENGTH = 10
_LONGEST_PHRASE = 3
_LONGEST_WORD = 24

# Where a header names two kinds, the one that comes later here only tells whose or which it is:
# `company_city` is a city, and `address_zip` a postal code. Categories that are not listed come first.
_YIELDING = (
    Category.AGE,
    Category.FREE_TEXT,
    Category.BINARY,
    Category.LOCALITY,
    Category.STREET_ADDRESS,
    Category.BIRTH_DATE,
    Category.SENSITIVE,
    Category.ORGANIZATION,
)
# `address_id` points at an address, while `passport_id` and `zip_code` are the thing itself.
_POINTED_AT = {
    Category.PERSON_NAME,
    Category.STREET_ADDRESS,
    Category.EMAIL,
    Category.PHONE,
    Category.LOCALITY,
    Category.ORGANIZATION,
    Category.FREE_TEXT,
    Category.BINARY,
}
_PEOPLE = {Role.PERSON, Role.ENROLLED}


@dataclass(frozen=True)
class Word:
    """A word or phrase of a header, with all that it can mean. One that we do not know means nothing."""

    text: str
    names: list[Kind] = field(default_factory=list)
    hints: list[Kind] = field(default_factory=list)
    roles: set[Role] = field(default_factory=set)

    @property
    def is_known(self) -> bool:
        return bool(self.names or self.hints or self.roles)


class Header:
    def __init__(self, name: str, table: str = "") -> None:
        name = name.replace(".", "") if _INITIALS.fullmatch(name) else name
        name = name[:-1] + " number" if name.endswith("#") else name
        self.is_map_key = name.endswith(_MAP_KEY)
        """Whether the column holds the keys of an object, of which its path says next to nothing."""
        steps = [] if _PLACEHOLDER.fullmatch(name) else _uncut(name).split(".")
        path = [words for step in steps if (words := read(step))]
        self.path = [word for step in path for word in step]
        self.words = path[-1] if path else []
        is_named, is_hinted = any(w.names for w in self.words), any(w.hints for w in self.words)
        if len(path) > 1 and not is_named and (not is_hinted or any(word.is_known for word in path[-2])):
            # In `phones[].number` and `author.name` the last step needs the one before it.
            self.words = read(" ".join(word.text for step in path[-2:] for word in step))
        self.roles = {role for word in self.words for role in word.roles}
        self._table = read(table.rpartition("/")[2])

    @cached_property
    def clues(self) -> list[Clue]:
        best: dict[Kind, float] = defaultdict(float)
        for kind, points in (*self._named(), *self._hinted(), *self._owned()):
            best[kind] = max(best[kind], points)
        return [Clue(kind, points, _why(kind, points)) for kind, points in best.items()]

    def denies(self, kind: Kind) -> bool:
        """Whether the header is plainly about something else."""
        points = {clue.kind: clue.points for clue in self.clues}
        if points.get(kind, 0) >= HINTS or self.is_map_key:
            return False
        if any(each >= SUGGESTS for each in points.values()):
            return True
        others = {Role.THING, Role.ABOUT, Role.EVENT}
        if kind.category is not Category.BIRTH_DATE:
            others |= {Role.KEY, Role.DATE}
        return bool(self.roles & others)

    def points_to(self, *categories: Category) -> float:
        """The points of its best clue for a personal kind, or for one of these categories."""
        return max(
            (
                clue.points
                for clue in self.clues
                if (clue.kind.category in categories if categories else clue.kind.is_personal)
            ),
            default=0,
        )

    @property
    def is_understood(self) -> bool:
        return all(word.is_known or len(word.text) <= 2 for word in self.words)

    def _named(self) -> Iterator[tuple[Kind, float]]:
        kinds = [kind for word in self.words for kind in word.names]
        first = min(map(_rank, kinds), default=0)
        for kind in kinds:
            if kind is STREET_ADDRESS and self.roles & {Role.NUMBER} and self.words[0].text != "no":
                yield HOUSE_NUMBER, SAYS
            if self._is_about(kind):
                yield kind, LEANS
            elif _rank(kind) > first or (kind is ORGANIZATION and self.roles & _PEOPLE):
                yield kind, HINTS
            else:
                yield kind, SAYS if self._is_only(kind) else SUGGESTS
            if kind.category is Category.BIRTH_DATE:
                yield AGE, HINTS

    def _hinted(self) -> Iterator[tuple[Kind, float]]:
        named = any(word.names for word in self.words)
        for word in self.words:
            rest = {role for other in self.words if other is not word for role in other.roles}
            for kind in word.hints:
                # A hint is too weak to stand beside a word for something else: `first_order`, `user_city`.
                qualified = kind.is_personal and (named or rest & {Role.THING, Role.KEY})
                if not qualified and not self._is_about(kind, rest):
                    yield kind, HINTS if self.is_understood or not kind.is_personal else LEANS

    def _owned(self) -> Iterator[tuple[Kind, float]]:
        """What a name, a number or a mere mention means, given whose it is."""
        if self.roles & {Role.ABOUT, Role.DATE}:
            return
        owners = [word for word in self.words if word.names or word.roles & {*_PEOPLE, Role.THING}]
        if self._is_name:
            yield from self._name_of(owners)
        if Role.NAME in self.roles:
            return
        if self.roles & {Role.KEY, Role.NUMBER}:
            whose = owners or (self._table[-1:] if len(self.words) == 1 else [])
            if whose and all(Role.ENROLLED in word.roles for word in whose):
                yield MEMBER_NUMBER, HINTS
        elif self.roles & _PEOPLE and not any(kind.is_personal for word in owners for kind in word.names):
            alone = all(word.roles & _PEOPLE for word in owners)
            yield FULL_NAME, HINTS if alone else LEANS

    def _name_of(self, owners: Sequence[Word]) -> Iterator[tuple[Kind, float]]:
        if not owners:
            table = {role for word in self._table for role in word.roles}
            of_things = any(word.names for word in self._table) or Role.THING in table
            if table & _PEOPLE and not of_things and self.is_understood:
                yield FULL_NAME, SUGGESTS
            else:
                yield FULL_NAME, HINTS if self.is_understood and not of_things else LEANS
        elif all(word.roles & _PEOPLE for word in owners):
            yield FULL_NAME, SAYS if self.is_understood and Role.NAME in self.roles else SUGGESTS
        elif self.roles & _PEOPLE:
            yield FULL_NAME, HINTS

    @property
    def _is_name(self) -> bool:
        # Brazilian government data writes `NO_MAE` for nome da mãe.
        return Role.NAME in self.roles or (len(self.words) > 1 and self.words[0].text == "no")

    def _is_about(self, kind: Kind, roles: set[Role] | None = None) -> bool:
        """Whether the column tells something about the kind instead of holding it, as `email_verified` does."""
        roles = self.roles if roles is None else roles
        if kind.category in (Category.SENSITIVE, Category.SEX, Category.AGE):
            return False
        others = {Role.ABOUT} if kind.category is Category.BIRTH_DATE else {Role.ABOUT, Role.DATE}
        return bool(roles & (others | {Role.KEY} if kind.category in _POINTED_AT else others))

    def _is_only(self, kind: Kind) -> bool:
        others = {role for word in self.words if kind not in word.names for role in word.roles}
        return self.is_understood and not others & {Role.THING, Role.EVENT}


def _rank(kind: Kind) -> int:
    return _YIELDING.index(kind.category) if kind.category in _YIELDING else -1


def _uncut(name: str) -> str:
    """dBase files cut headers short, as in `NM_COMPLEM`. This completes the last word."""
    stub = name.rpartition("_")[2].lower()
    if len(name) != _DBASE_LENGTH or not name.isupper() or len(stub) < 6 or read(stub)[:1] != [Word(stub)]:
        return name
    whole = min((word for word in _vocabulary() if word.startswith(stub)), key=len, default=stub)
    return name + whole[len(stub) :].upper()


def read(text: str) -> list[Word]:
    """The words of a header, with the longest phrases that we know taken as one."""
    tokens = _TOKEN.findall(normalize_text(_CAMEL_HUMP.sub(" ", text)))
    tokens = [piece for token in tokens for piece in _pieces(token)]
    words, start = [], 0
    while start < len(tokens):
        for end in range(min(len(tokens), start + _LONGEST_PHRASE + 1), start, -1):
            phrase = tokens[start:end]
            if word := _look_up("".join(phrase)) or _look_up_loosely(phrase):
                break
        if word or tokens[start] not in SKIPPED:
            words.append(word or Word(tokens[start]))
        start = end
    return words


def _look_up_loosely(phrase: Sequence[str]) -> Word | None:
    """Without its particles, and with the word for number written out: `nr_do_beneficio`."""
    words = [token for token in phrase if token not in SKIPPED]
    if (word := _look_up("".join(words))) or len(words) < 2:
        return word
    if words[0] in _NUMBER_FIRST:
        return _look_up("".join(["numero", *words[1:]]))
    return _look_up("".join([*words[:-1], "number"])) if words[-1] in _NUMBER_LAST else None


def _look_up(text: str) -> Word | None:
    """The word, or the one whose plural it is."""
    known = _vocabulary()
    if text in known or len(text) < 4 or not text.endswith("s"):
        return known.get(text)
    return known.get(text[:-1]) or known.get(text.removesuffix("es")) or known.get(text[:-3] + "y")


def _pieces(token: str) -> list[str]:
    """Take apart words that were written as one."""
    if _look_up(token) or len(token) > 2 * _LONGEST_WORD:
        return [token]
    # dBase files cut headers short: `NU_TELEFON`.
    if len(token) >= 7 and (whole := [token + vowel for vowel in "aeo" if token + vowel in _vocabulary()]):
        return whole[:1]
    return _latin_pieces(token) or [token] if token.isascii() else _korean_pieces(token)


def _latin_pieces(token: str, most: int = 3) -> list[str] | None:
    """Only if every piece is known, or `capacidade` would be a city."""
    if word := _look_up(token):
        # Nor may `municip` end in an IP address.
        return [token] if len(token) > 2 or word.roles else None
    for cut in range(min(len(token) - 2, _LONGEST_WORD), 1, -1) if most > 1 else ():
        if token[:cut] in _vocabulary() and (rest := _latin_pieces(token[cut:], most - 1)):
            return [token[:cut], *rest]
    return None


def _korean_pieces(token: str) -> list[str]:
    """From the end, where Korean has the main noun. One syllable is a word only as a suffix: 회사 + 명."""
    pieces: list[str] = []
    unknown, end = "", len(token)
    while end:
        last = end - 1 if end < len(token) or token[-1] not in "명수일월" else end
        start = next((start for start in range(last) if token[start:end] in _vocabulary()), None)
        if start is None:
            unknown, end = token[end - 1] + unknown, end - 1
        else:
            pieces, unknown, end = [token[start:end], unknown, *pieces], "", start
    return [piece for piece in (unknown, *pieces) if piece]


@cache
def _vocabulary() -> dict[str, Word]:
    words: dict[str, Word] = {}

    def listed(text: str) -> Iterator[Word]:
        for phrase in text.replace("_", "").split():
            yield words.setdefault(phrase, Word(phrase))

    for kind in all_kinds().values():
        for word in listed(kind.headers):
            word.names.append(kind)
        for word in listed(kind.hints):
            word.hints.append(kind)
    for role in Role:
        for word in listed(role.value):
            word.roles.add(role)
    return words


def _why(kind: Kind, points: float) -> Phrase:
    if points == SAYS:
        return Phrase("evidence.header_says", kind=kind)
    if points == SUGGESTS:
        return Phrase("evidence.header_suggests", kind=kind)
    return Phrase("evidence.header_hints", kind=kind)
