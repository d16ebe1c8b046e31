import openpyxl

import veu


def write_workbook(path, title, names):
    workbook = openpyxl.Workbook()
    workbook.active.append([title])
    workbook.active.append(["id", "name", "city"])
    for index, name in enumerate(names, 1):
        workbook.active.append([index, name, "Recife"])
    workbook.save(path)
    return path


def test_audit_finds_original_value_in_workbook_title(tmp_path):
    names = ["Marta Nogueira", "Bruno Teixeira", "Helena Quaresma"]
    surrogates = ["Olga Prado", "Caio Ventura", "Lia Sampaio"]
    original = write_workbook(tmp_path / "original.xlsx", "Report for Marta Nogueira", names)
    leaky = write_workbook(tmp_path / "leaky.xlsx", "Report for Marta Nogueira", surrogates)
    clean = write_workbook(tmp_path / "clean.xlsx", "Report for Olga Prado", surrogates)
    assert veu.audit(leaky, original=original).leaks > 0
    assert veu.audit(clean, original=original).leaks == 0


def test_audit_finds_unchanged_title_that_names_a_third_party(tmp_path):
    original = write_workbook(
        tmp_path / "original.xlsx", "Prepared by Wagner Tavares", ["Marta Nogueira"] * 3
    )
    leaky = write_workbook(tmp_path / "leaky.xlsx", "Prepared by Wagner Tavares", ["Olga Prado"] * 3)
    assert veu.audit(leaky, original=original).leaks > 0
