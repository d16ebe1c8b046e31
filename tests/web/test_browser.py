"""End-to-end tests of the page in a browser."""

import re
import shlex
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from veu import Key, Plan
from veu.cli import app
from veu.i18n import Translator

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "src/veu/web/examples"


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_patients(language="en"):
    return pl.read_csv(EXAMPLES / f"patients.{language}.csv", infer_schema=False)


def wait_until_idle(page):
    page.wait_for_selector("body:not([aria-busy=true]) main:not([data-poll])")


def upload_files(page, *files, to="input[type=file]"):
    page.set_input_files(to, list(files))
    wait_until_idle(page)


def choose_action(page, column, action):
    page.get_by_label(f"Action for {column}", exact=True).select_option(action)
    wait_until_idle(page)


def get_column_row(page, column):
    return page.locator("li").filter(has=page.get_by_role("heading", name=column, exact=True))


def download_artifact(page, artifact):
    with page.expect_download() as event:
        page.click(f"a[download][href$='{artifact}']")
    event.value.save_as(name := event.value.suggested_filename)
    return Path(name)


def create_both_copies(page):
    """Return the paths of the downloaded copy and of the copy that the displayed command writes."""
    page.click("#run")
    copy = download_artifact(page, "copy")
    download_artifact(page, "plan"), download_artifact(page, "key")
    return copy.rename(f"from-the-page-{copy.name}"), run_displayed_command(page, 3)


def run_displayed_command(page, output_index):
    arguments = shlex.split(page.inner_text("code"))
    result = CliRunner().invoke(app, arguments[1:], catch_exceptions=False)
    assert (arguments[0], result.exit_code) == ("veu", 0)
    return Path(arguments[output_index])


def read_archive(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


@pytest.mark.parametrize("locale", ["ko-KR"])
def test_cp949_output_matches_command_line(page, locale):
    Path("환자 명단.csv").write_bytes(read_patients("ko").write_csv().encode("cp949"))
    upload_files(page, "환자 명단.csv")
    expect(page.locator("html")).to_have_attribute("lang", "ko")
    expect(get_column_row(page, "주민등록번호")).to_contain_text("대체")
    page_output, command_output = create_both_copies(page)
    assert page_output.read_bytes() == command_output.read_bytes()
    report = download_artifact(page, "report").read_text("utf-8")
    assert '<html lang="ko"' in report
    assert "환자 명단" in report
    assert not any(name in report for name in read_patients("ko")["주민등록번호"])
    copy = pl.read_csv(page_output.read_bytes().decode("cp949").encode(), infer_schema=False)
    assert (copy["성명"] != read_patients("ko")["성명"]).all()
    assert copy["진단명"].equals(read_patients("ko")["진단명"])


@pytest.mark.parametrize("locale", ["pt-BR"])
def test_workbook_output_matches_command_line(page, locale):
    import xlsxwriter

    with xlsxwriter.Workbook("clínica.xlsx") as book:
        read_patients("pt").write_excel(book, "Pacientes")
        read_patients("pt").select("cpf", "dias_internado").write_excel(book, "Internações")
    upload_files(page, "clínica.xlsx")
    page.get_by_label("Tabela").select_option(label="Internações")
    expect(page.locator("#columns li")).to_have_count(2)
    page.get_by_label("Ação para dias_internado").select_option("drop")
    expect(get_column_row(page, "dias_internado")).to_contain_text("removida")
    page_output, command_output = create_both_copies(page)
    assert page_output.read_bytes() == command_output.read_bytes()
    assert Plan.load("clínica.toml").tables["Internações"].columns["dias_internado"].name == "drop"
    assert not any(
        read_patients("pt")["cpf"][0].encode() in part for part in read_archive(page_output).values()
    )


def test_sqlite_output_matches_command_line_and_preserves_joins(page):
    with closing(sqlite3.connect("clinic.sqlite")) as database, database:
        database.execute("CREATE TABLE patients (id INTEGER PRIMARY KEY, name TEXT, email TEXT UNIQUE)")
        database.execute("CREATE TABLE visits (patient INTEGER REFERENCES patients, days INTEGER)")
        people = read_patients().unique("email", maintain_order=True)
        database.executemany("INSERT INTO patients VALUES (?, ?, ?)", people["visit", "name", "email"].rows())
        database.executemany("INSERT INTO visits VALUES (?, ?)", people["visit", "days_in_hospital"].rows())
    upload_files(page, "clinic.sqlite")
    choose_action(page, "email", "partial")
    expect(get_column_row(page, "email")).to_contain_text("must be unique")
    expect(page.locator("#run")).to_be_disabled()
    choose_action(page, "email", "replace")
    choose_action(page, "id", "rekey")
    page_output, command_output = create_both_copies(page)
    assert page_output.read_bytes() == command_output.read_bytes()
    with closing(sqlite3.connect(page_output)) as copy:
        joined = copy.execute("SELECT id, name FROM visits JOIN patients ON id = patient").fetchall()
    assert len(joined) == people.height
    assert not set(joined) & set(people.select(pl.col("visit").cast(int), "name").rows())


def test_dropped_files_download_as_one_archive_with_original_names(page):
    Path("data").mkdir()
    tables = {"people.csv": read_patients()["name", "ssn"], "stays.tsv": read_patients()["ssn", "diagnosis"]}
    texts = {name: rows.write_csv(separator=",\t"[name.endswith("tsv")]) for name, rows in tables.items()}
    for name, text in texts.items():
        Path("data", name).write_text(text)
    dropped = page.evaluate_handle(
        """(texts) => {
            const dropped = new DataTransfer();
            for (const [name, text] of Object.entries(texts).reverse()) dropped.items.add(new File([text], name));
            return dropped;
        }""",
        texts,
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": dropped})
    page_output, command_output = create_both_copies(page)
    assert read_archive(page_output) == {path.name: path.read_bytes() for path in command_output.iterdir()}
    assert set(read_archive(page_output)) == set(tables)
    expect(page.locator("main")).to_contain_text("no leak was found")


def test_originals_are_withheld_until_requested_and_preview_matches_output(page):
    page.get_by_role("button", name="Try the example").click()
    wait_until_idle(page)
    first = read_patients().row(0, named=True)
    originals = [first[name] for name in ("name", "ssn", "email", "phone", "birth_date", "city", "diagnosis")]
    assert not [value for value in originals if value in page.content()]
    page.get_by_role("link", name="Show originals").click()
    expect(get_column_row(page, "name").locator(".before").first).to_have_text(first["name"])
    assert all(value in page.content() for value in originals)

    choose_action(page, "birth_date", "generalize")
    expect(get_column_row(page, "birth_date").locator(".after").first).to_have_text(first["birth_date"][:4])
    page.get_by_label("Options for birth_date").click()
    get_column_row(page, "birth_date").get_by_label("Part of the date").select_option("month")
    expect(get_column_row(page, "birth_date").locator(".after").first).to_have_text(first["birth_date"][:7])
    previewed = {
        name: get_column_row(page, name).locator(".after").first.inner_text()
        for name in ("name", "ssn", "birth_date")
    }
    page.click("#run")
    assert (
        pl.read_csv(download_artifact(page, "copy")).select(list(previewed)).row(0, named=True) == previewed
    )


def test_form_shows_only_applicable_options(page):
    def get_visible_options(column):
        fields = get_column_row(page, column).locator(".field:not([hidden]) [name]")
        return fields.evaluate_all("fields => fields.map((element) => element.name)")

    page.get_by_role("button", name="Try the example").click()
    wait_until_idle(page)
    assert get_visible_options("birth_date") == ["kind", "dates", "padded", "unique"]
    assert (get_visible_options("name"), get_visible_options("ssn")) == (
        ["kind", "width", "unique", "keep_labels"],
        ["kind"],
    )
    page.get_by_label("Options for name").click()
    get_column_row(page, "name").locator("[name=unique]").check()
    wait_until_idle(page)
    get_column_row(page, "name").locator("[name=kind]").select_option("coordinate")
    expect(get_column_row(page, "name")).to_contain_text("cannot stay unique")
    assert "unique" in get_visible_options("name")
    choose_action(page, "days_in_hospital", "generalize")
    assert get_visible_options("days_in_hospital") == ["kind", "band", "date", "prefix", "decimal"]


def test_keeping_identifier_requires_confirmation_and_works_by_keyboard(page):
    def tab_to(locator):
        for _ in range(40):
            if locator.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail("Tab does not lead there")

    tab_to(page.get_by_role("button", name="Try the example"))
    page.keyboard.press("Enter")
    action = page.get_by_label("Action for name")
    tab_to(action)
    page.keyboard.press("k")
    expect(page.get_by_role("dialog")).to_contain_text("full name")
    page.keyboard.press("Escape")
    expect(action).to_have_value("replace")
    expect(action).to_be_focused()

    page.keyboard.press("End")
    expect(page.get_by_role("button", name="No, protect it")).to_be_focused()
    tab_to(page.get_by_role("button", name="Keep it anyway"))
    page.keyboard.press("Enter")
    expect(get_column_row(page, "name")).to_contain_text("Identifies people")
    tab_to(page.locator("#run"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Your copy is ready")).to_be_focused()
    expect(page.locator("main")).to_contain_text("1 direct identifier is kept")
    expect(page.locator("main")).to_contain_text("200 cells still hold an original identifier")


def test_run_is_rejected_after_edit_in_another_tab(page, browser):
    page.get_by_role("button", name="Try the example").click()
    wait_until_idle(page)
    with browser.new_page(locale="en-US") as other:
        other.goto(page.url)
        choose_action(other, "birth_date", "keep")
    page.click("#run")
    expect(page.locator("#notice")).to_contain_text("out of date")
    page.reload()
    expect(page.get_by_label("Action for birth_date")).to_have_value("keep")
    page.get_by_label("Options for name").click()
    get_column_row(page, "name").locator("[name=width]").fill("9")
    page.click("#run")  # This sends the width too, and does not wait for the answer.
    assert pl.read_csv(download_artifact(page, "copy"))["name"].str.len_chars().max() == 9


def test_k_lowers_risk_and_output_is_k_anonymous(page):
    read_patients().write_csv("patients.csv")
    upload_files(page, "patients.csv")
    assert float(page.inner_text(".share strong").removesuffix("%")) > 40
    page.get_by_role("radio", name="5").check()
    expect(page.locator(".share strong")).to_have_text("0%")
    previewed = get_column_row(page, "birth_date").locator(".after").first.inner_text()
    page_output, command_output = create_both_copies(page)
    assert page_output.read_bytes() == command_output.read_bytes()
    copy = pl.read_csv(page_output)
    assert copy.group_by("birth_date", "sex", "city").len()["len"].min() >= 5
    assert copy["birth_date"][0] == previewed


def test_saved_plan_and_key_reproduce_output(page, key):
    read_patients().write_csv("march.csv")
    key.save("study.key")
    CliRunner().invoke(app, ["scan", "march.csv", "--write-plan", "study.toml"])
    text = re.sub("(?m)^phone = .*", 'phone = "copy"', Path("study.toml").read_text())
    Path("study.toml").write_text(text + '[profiles.partner.tables.march]\ncity = "blank"\n')
    CliRunner().invoke(
        app, ["mask", "march.csv", "safe.csv", "--plan", "study.toml", "--key-file", "study.key"]
    )

    upload_files(page, Path("march.csv").rename("april.csv"))
    Key.generate("linkage").save("shared.key")
    upload_files(page, "shared.key", to="form[action*='/key'] input")
    expect(page.locator("#notice")).to_contain_text("This is a linkage key")
    upload_files(page, "study.key", to="form[action*='/key'] input")
    upload_files(page, "study.toml", to="form[action*='/plan'] input")
    page.get_by_role("button", name="Keep it anyway").click()
    expect(page.locator("aside")).to_contain_text("Plan: study.toml")
    assert [path.read_bytes() for path in create_both_copies(page)] == [Path("safe.csv").read_bytes()] * 2


def test_page_escapes_file_names_headers_and_cells(page):
    markup = "<img src=x onerror=alert(1)><b>\"'&amp;"
    table = pl.DataFrame({markup: [markup, "</span><b>"], "email": ["ana@mail.example", "bia@mail.example"]})
    upload_files(
        page, {"name": f"{markup}.csv", "mimeType": "text/csv", "buffer": table.write_csv().encode()}
    )
    page.get_by_role("link", name="Show originals").click()
    expect(page.locator("h1")).to_have_text(f"{markup}.csv")
    expect(get_column_row(page, markup).locator(".before")).to_have_text([markup, "</span><b>"])
    choose_action(page, markup, "shift")
    expect(page.locator("main :is(img, b)")).to_have_count(0)
    choose_action(page, markup, "keep")
    page.click("#run")
    expect(page.locator("code")).to_contain_text(shlex.quote(f"{markup}.csv"))
    expect(page.locator("main :is(img, b)")).to_have_count(0)


def test_invalid_file_shows_command_line_error(page):
    Path("notes.xlsx").write_text("no workbook")
    upload_files(page, "notes.xlsx")
    expect(page.locator("#notice p")).to_have_text(
        str(CliRunner().invoke(app, ["scan", "notes.xlsx"]).exception)
    )


def test_wide_table_is_paginated_and_searchable_with_low_confidence_first(page):
    measures = {f"measure {number}": [number, 1, 2] for number in range(299)}
    pl.DataFrame(measures | {"phone": ["x", "y", "z"]}).write_csv("wide.csv")
    upload_files(page, "wide.csv")
    expect(page.locator("#columns li").first).to_contain_text(re.compile(r"phone.*Check", re.DOTALL))
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("navigation", name="Pages")).to_contain_text("21–40 of 300")
    page.get_by_label("Find a column").press_sequentially("RE 217")
    expect(page.locator("#columns li h2")).to_have_text(["measure 217"])
    choose_action(page, "measure 217", "blank")
    expect(page.locator("h1 + p")).to_contain_text("2 masked")


def test_linkage_matches_command_line(page):
    page.get_by_role("link", name="Link files").click()
    for letter, name in (("a", "hospital.csv"), ("b", "registry.csv")):
        Path(name).write_bytes((ROOT / "examples" / name).read_bytes())
        upload_files(page, name, to=f"#party-{letter} input[type=file]")
    page.get_by_role("button", name="Link the files").click()
    page_output = download_artifact(page, "download").rename("ours.csv")
    assert "name=given_name+surname --map birth_date=born --map mother_name=mother" in page.inner_text("code")
    expected_pairs = set(pl.read_csv(ROOT / "examples/known_pairs.csv").rows())
    # Each run draws a key of its own, so the doubtful pairs may differ.
    for pairs in (set(pl.read_csv(path).rows()) for path in (page_output, run_displayed_command(page, 5))):
        assert len(pairs ^ expected_pairs) < len(expected_pairs) / 10

    count = pl.read_csv(page_output).height
    expect(page.locator("h1")).to_have_text(f"{count} pairs found")
    expect(page.locator(".plot svg")).to_contain_text(f"threshold: {count} linked")
    names = dict(pl.read_csv("hospital.csv")["id", "name"].rows())
    first = page.locator("td").first
    name = names[first.inner_text()]
    assert name not in page.content()
    page.get_by_role("link", name="Show originals").click()
    expect(first).to_contain_text(name)


# Lists controls without a name, text with too little contrast, and a page wider than its window.
_FIND_ACCESSIBILITY_ISSUES = r"""() => {
    const getLuminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3)
        .map((part) => (part /= 255) <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
    const getBackground = (element) => ((colour) => colour.startsWith("rgba")
        ? getBackground(element.parentElement) : colour)(
        getComputedStyle(element).backgroundColor);
    const hasLowContrast = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim())
        && Math.abs(Math.log(getLuminance(getComputedStyle(element).color)
            / getLuminance(getBackground(element)))) < Math.log(4.5);
    const isUnlabelled = (element) => element.matches("input, select, button, summary, a")
        && !(element.ariaLabel || element.labels?.length || element.matches("[aria-labelledby]")
            || !element.matches("select") && element.innerText.trim());
    return [...document.querySelectorAll("body *")]
        .filter((element) => element.checkVisibility() && (hasLowContrast(element) || isUnlabelled(element)))
        .map((element) => element.outerHTML)
        .concat(document.documentElement.scrollWidth > innerWidth ? ["too wide"] : []);
}"""


@pytest.mark.parametrize("locale", ["de-DE", "pt-PT", "ko-KR"])
def test_page_follows_browser_language_and_is_accessible(page, locale):
    words = Translator({"de": "en"}.get(locale[:2], locale[:2]))
    expect(page.locator("h1")).to_have_text(words("ui.start.title"))
    assert page.evaluate(_FIND_ACCESSIBILITY_ISSUES) == []
    page.get_by_role("button", name=words("ui.start.try")).click()
    wait_until_idle(page)
    page.click("#column-5 summary")
    assert page.evaluate(_FIND_ACCESSIBILITY_ISSUES) == []
    expect(page.locator("#run")).to_be_in_viewport(ratio=1)
    page.click("#run")
    expect(page.locator("h1")).to_have_text(words("ui.copy.title"))
    assert page.evaluate(_FIND_ACCESSIBILITY_ISSUES) == []

    page.get_by_role("link", name=words("ui.views.link")).click()
    page.get_by_role("button", name=words("ui.pairs.back")).or_(
        page.get_by_role("button", name=words("ui.start.try"))
    ).click()
    wait_until_idle(page)
    assert page.evaluate(_FIND_ACCESSIBILITY_ISSUES) == []
    page.get_by_role("button", name=words("ui.link.run")).click()
    wait_until_idle(page)
    expect(page.locator(".plot")).to_contain_text(words("linkage.chance"))
    assert page.evaluate(_FIND_ACCESSIBILITY_ISSUES) == []
