"""Measure the recall and false positive rate of `scrub`, and print Markdown.

    python -m benchmarks.scrub_recall CORPUS [--part test] [--ieer NLTK_DATA/corpora/ieer] [--misses]

Work on the rules with the development part, which is the default, and keep the test part for publishing.
"""

import argparse
import difflib
import random
import re
import runpy
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from veu.actions.keep import Scrub
from veu.actions.replace import Replace
from veu.crypto.key import Key
from veu.kinds import SurrogateConfig
from veu.masking.masker import Masker

read_part = runpy.run_path(str(Path(__file__).parents[1] / "tools/train_lexicon.py"))["read_part"]

LANGUAGES = {"pt_BR": "Portuguese", "en_US": "English", "ko_KR": "Korean"}
SAMPLE_SIZE = 1000
WORD = re.compile(r"[^\W\d_]+|\d+")
STREET_TYPE = re.compile(r"(?i)(?:r|rua|av|avenida|travessa|tv|alameda|pra[cç]a|rod|rodovia|estrada)\b")
FILES = {"full_name": "person_name", "street_address": "street_address"}

# Notes with a placeholder for a name, an address or a date of birth. No template is in both parts.
TEMPLATES = {
    ("development", "pt_BR"): """
        Paciente {name} relata dor lombar há 3 dias. | Pacote deixado com {name}, na portaria.
        {name} ligou pedindo a segunda via do boleto. | Encaminhado ao RH por {name} em 12/03/2024.
        Entregar em {address} após as 18h. | Mudou-se para {address} e pediu troca de UBS.
        Nascida em {born}, hipertensa, usa Losartana 50 mg. | DN: {born}. Retorno em 30 dias.""",
    ("test", "pt_BR"): """
        Chegou ao pronto-socorro trazida por {name}, com febre. | Reembolso aprovado; avisar {name} até sexta.
        Segundo {name}, o produto veio avariado. | Férias de {name} remarcadas para julho.
        Advertência aplicada a {name} por atraso. | {name} não estava no local na segunda tentativa.
        Visita domiciliar feita na {address} sem intercorrências. | Endereço correto: {address}. Favor reenviar.
        Coleta agendada ({address}) para amanhã cedo. | Dependente com data de nascimento {born} incluído no plano.
        Criança nasceu no dia {born} de parto normal. | Confirmou os dados (nasc. {born}) pelo chat.""",
    ("development", "en_US"): """
        Patient {name} reports chest pain since Monday. | Parcel left with {name} at the front desk.
        {name} called about a late refund. | Escalated to Payroll by {name} on 03/12/2024.
        Deliver to {address} after 6 pm. | Moved to {address} and needs a new card.
        Born {born}, takes Lisinopril 10 mg daily. | DOB: {born}. Follow up in 2 weeks.""",
    ("test", "en_US"): """
        Brought to the ER by {name} with a high fever. | Refund approved; let {name} know before Friday.
        According to {name}, the item arrived damaged. | Annual leave for {name} moved to July.
        Written warning issued to {name} for lateness. | {name} was not home on the second attempt.
        Home visit at {address} went well. | Correct address: {address}. Please resend.
        Pickup booked ({address}) for early tomorrow. | Dependent with date of birth {born} added to the plan.
        The baby was born on {born} at term. | Verified details (d.o.b. {born}) over chat.""",
    ("development", "ko_KR"): """
        환자 {name} 3일 전부터 허리 통증 호소. | 경비실 {name}님께 택배 전달 완료.
        {name} 고객님이 환불 문의로 전화함. | 어제 {name}에게 서류를 보냈습니다.
        {address}로 오후 6시 이후 배송 요청. | 이사한 곳은 {address} 입니다.
        생년월일 {born}, 고혈압 약 복용 중. | {born}생 남성, 2주 후 재방문.""",
    ("test", "ko_KR"): """
        고열로 보호자 {name}와 함께 응급실 내원. | 환불 승인됨, 금요일까지 {name} 씨에게 안내 바람.
        {name}의 말로는 상품이 파손되어 도착했다고 함. | {name} 대리 연차를 7월로 변경.
        지각으로 경고 조치함 (대상: {name}). | 2차 방문 때도 {name} 부재중.
        {address}에 가정 방문 실시, 특이사항 없음. | 정확한 주소: {address}. 재발송 부탁드립니다.
        내일 오전 수거 예약({address}) 완료. | 피부양자(생일 {born}) 등록 처리함.
        아기는 {born}에 태어났고 건강함. | 채팅으로 본인 확인, 생년월일은 {born}입니다.""",
}
DATE_FORMATS = {
    "pt_BR": ("%d/%m/%Y", "%d/%m/%y", "%d.%m.%Y"),
    "en_US": ("%m/%d/%Y", "%B %d, %Y", "%Y-%m-%d"),
    "ko_KR": ("%Y년 %m월 %d일", "%Y.%m.%d", "%y%m%d"),
}
PLACEHOLDERS = {"full_name": "{name}", "street_address": "{address}", "birth_date": "{born}"}


@dataclass(frozen=True)
class PlantedValue:
    before: str
    value: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.value + self.after

    def convert_case(self, case: str) -> PlantedValue:
        return PlantedValue(*(getattr(part, case)() for part in (self.before, self.value, self.after)))


def find_changed_words(table: pl.DataFrame, rules: dict, locale: str, column: str) -> list[list[bool]]:
    """Return whether each word of `column` changes under any of three keys: one key may keep a digit by chance."""
    configs = (SurrogateConfig(Key.generate(), "pt_BR" if locale == "pt_BR" else "en_US") for _ in range(3))
    runs = [Masker("notes", rules, config).mask(table)[column] for config in configs]
    return [
        [any(flags) for flags in zip(*(diff_words(old, new) for new in masked_values), strict=True)]
        for old, *masked_values in zip(table[column], *runs, strict=True)
    ]


def diff_words(old: str, new: str) -> list[bool]:
    """Return whether each word of `old` is changed in `new`."""
    before, after = WORD.findall(old), WORD.findall(new)
    if len(before) == len(after):
        return [a != b for a, b in zip(before, after, strict=True)]
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    unchanged_indices = {index for start, _, size in blocks for index in range(start, start + size)}
    return [index not in unchanged_indices for index in range(len(before))]


def find_scrubbed_words(notes: Sequence[str], locale: str) -> list[list[bool]]:
    return find_changed_words(
        pl.DataFrame({"note": notes}), {"note": Scrub(kind="free_text")}, locale, "note"
    )


def evaluate_notes(
    notes: list[PlantedValue], kind: str, locale: str, *, own: bool
) -> tuple[list[bool], list[bool]]:
    """Return whether each value lost every word that a column of `kind` would lose, and which other words changed."""
    table = pl.DataFrame({"note": [note.text for note in notes], "value": [note.value for note in notes]})
    rules = {"note": Scrub(kind="free_text"), "value": Replace(kind=kind)}
    required_flags = find_changed_words(table.select("value"), rules, locale, "value")
    changed = find_changed_words(table if own else table.select("note"), rules, locale, "note")
    detected, others = [], []
    for note, required, flags in zip(notes, required_flags, changed, strict=True):
        first = len(WORD.findall(note.before))
        inside = flags[first : first + len(required)]
        words = zip(WORD.findall(note.value), required, inside, strict=True)
        identifying_flags = [
            flag
            for word, is_required, flag in words
            if is_required and not re.fullmatch("(?i)d[aeo]s?", word)
        ]
        detected.append(any(inside) if kind == "birth_date" else all(identifying_flags))
        others += flags[:first] + flags[first + len(required) :]
    return detected, others


def sample_values(corpus: Path, locale: str, kind: str, part: str, rng: random.Random) -> list[str]:
    """Return up to `SAMPLE_SIZE` values of `kind`: generated dates, or values from the split `part` of `corpus`."""
    if kind == "birth_date":
        days = (date(1940, 1, 1) + timedelta(rng.randrange(29_000)) for _ in range(SAMPLE_SIZE))
        return [day.strftime(rng.choice(DATE_FORMATS[locale])) for day in days]
    values = read_part(corpus / locale / f"{FILES[kind]}.txt.gz", part)
    if locale == "pt_BR" and kind == "street_address":
        # Most of these are bare names of streets, which nobody could tell from a person's or a place's.
        values = values.filter(values.str.contains(r"\d"))
    return [to_prose_case(value) if locale == "pt_BR" else value for value in values.head(SAMPLE_SIZE)]


def to_prose_case(value: str) -> str:
    return re.sub(r" D[aeo]s? | E ", lambda particle: particle[0].lower(), value.title())


def insert_into_templates(
    values: list[str], kind: str, locale: str, part: str, rng: random.Random
) -> list[PlantedValue]:
    templates = [
        template.strip()
        for template in re.split(r"[|\n]", TEMPLATES[part, locale])
        if PLACEHOLDERS[kind] in template
    ]
    parts = (rng.choice(templates).split(PLACEHOLDERS[kind]) for _ in values)
    return [PlantedValue(before, value, after) for value, (before, after) in zip(values, parts, strict=True)]


def insert_into_prose(values: list[str], prose: list[str], rng: random.Random) -> list[PlantedValue]:
    """Return each of `values` inserted between two words of a sentence from `prose`, with no cue."""
    notes = []
    for value in values:
        words = rng.choice(prose).split()
        index = rng.randrange(1, len(words))
        notes.append(PlantedValue(" ".join(words[:index]) + " ", value, " " + " ".join(words[index:])))
    return notes


def measure_planted_values(corpus: Path, locale: str, part: str, misses: bool) -> Iterator[tuple[str, str]]:
    """Yield the title and formatted result of each measurement for `locale`."""
    rng = random.Random(0)
    prose = read_part(corpus / locale / "free_text.txt.gz", part).to_list()
    false_positives = []
    for kind, label in zip(PLACEHOLDERS, ("name", "address", "date of birth"), strict=True):
        values = sample_values(corpus, locale, kind, part, rng)
        notes = insert_into_templates(values, kind, locale, part, rng)
        trials = {f"Row's own {label}, in a note": notes, f"Third party's {label}, in a note": notes}
        if kind != "birth_date":
            trials[f"Third party's {label}, in real prose"] = insert_into_prose(values, prose, rng)
            for case in ("lower", "upper") * (locale != "ko_KR"):
                trials[f"Third party's {label}, in a note in {case} case"] = [
                    note.convert_case(case) for note in notes
                ]
        if (kind, locale) == ("street_address", "pt_BR"):
            trials["The same, in a note, if it starts with Rua or the like"] = [
                note for note in notes if STREET_TYPE.match(note.value)
            ]
        for title, planted in trials.items():
            detected, others = evaluate_notes(planted, kind, locale, own="own" in title)
            false_positives += others if "note" in title else []
            yield title, format_percentage(detected)
            if misses:
                print(
                    title,
                    *[note.text for note, hit in zip(planted, detected, strict=True) if not hit][:6],
                    sep="\n  ",
                )
    yield "Non-personal words changed, in notes", format_percentage(false_positives, 2)
    yield (
        "Words changed in real prose, its own names included",
        format_percentage(flatten_flags(find_scrubbed_words(prose, locale)), 2),
    )
    yield "Megabytes of real prose a processor second", f"{measure_throughput(corpus, locale):.1f}"


def measure_throughput(corpus: Path, locale: str) -> float:
    """Return the megabytes of prose scrubbed per second of CPU time."""
    notes = read_part(corpus / locale / "free_text.txt.gz", "training").to_frame("note")
    masker = Masker("notes", {"note": Scrub(kind="free_text")}, SurrogateConfig(Key.generate()))
    start = time.process_time()
    masker.mask(notes)
    return notes["note"].str.len_bytes().sum() / 1e6 / (time.process_time() - start)


def measure_news(directory: Path, part: str) -> Iterator[tuple[str, str]]:
    """Yield titles and results for the NIST IE-ER newswire in `directory`, with one paragraph per cell.

    The development part is the Associated Press files, and the test part the New York Times files.
    """
    files = sorted(directory.glob("APW*" if part == "development" else "NYT*"))
    stories = re.findall(r"(?s)<TEXT>(.*?)</TEXT>", "".join(path.read_text("latin-1") for path in files))
    paragraphs = [" ".join(text.split()) for story in stories for text in story.split("\n\t") if text.strip()]
    notes = [re.sub("<[^>]*>", "", paragraph) for paragraph in paragraphs]
    names: dict[bool, list[bool]] = {True: [], False: []}
    false_positives = []
    for paragraph, flags in zip(paragraphs, find_scrubbed_words(notes, "en_US"), strict=True):
        changes = iter(flags)
        for index, piece in enumerate(re.split(r'<b_enamex type="PERSON"[^>]*>(.*?)<e_enamex>', paragraph)):
            words = [(word, next(changes, False)) for word in WORD.findall(re.sub("<[^>]*>", "", piece))]
            if index % 2:
                names[len(words) > 1].append(all(flag for word, flag in words if word not in ("Jr", "s")))
            else:
                false_positives += [flag for _, flag in words]
    yield f"Names of several words ({len(names[True]):,})", format_percentage(names[True])
    yield f"Names of one word ({len(names[False]):,})", format_percentage(names[False])
    yield f"Other words changed ({len(false_positives):,})", format_percentage(false_positives, 2)


def flatten_flags(lists: list[list[bool]]) -> list[bool]:
    return [flag for flags in lists for flag in flags]


def format_percentage(flags: list[bool], decimals: int = 1) -> str:
    return f"{sum(flags) / len(flags):.{decimals}%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--part", choices=("development", "test"), default="development")
    parser.add_argument("--ieer", type=Path, help="the directory of the IE-ER sample")
    parser.add_argument(
        "--misses", action="store_true", help="print a few false negatives; they contain real names"
    )
    options = parser.parse_args()

    columns = [
        dict(measure_planted_values(options.corpus, locale, options.part, options.misses))
        for locale in LANGUAGES
    ]
    print("| | " + " | ".join(LANGUAGES.values()) + " |\n|---|" + "--:|" * len(columns))
    for title in columns[0]:
        print(f"| {title} | " + " | ".join(column.get(title, "") for column in columns) + " |")
    if options.ieer:
        print("\n| English news | |\n|---|--:|")
        for title, result in measure_news(options.ieer, options.part):
            print(f"| {title} | {result} |")


if __name__ == "__main__":
    main()
