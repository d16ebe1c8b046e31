"""Standard input and .txt files are read only if they have the structure of a table."""

import io

import pytest

from veu.errors import VeuError
from veu.io import Layout

NOTE = "The customer asked us to leave the parcel with a neighbour before noon."
TUPLES = [f"({number},'Zyxwv Smith','$2b$12$abcdef{number}')" for number in range(300)]
COPY_BLOCK = (
    "COPY public.users (id, name, hash) FROM stdin;\n"
    + "".join(f"{number}\tZyxwv Smith\t$2b$12$abcdef\n" for number in range(300))
    + "\\.\n"
)
NON_TABLES = {
    "inserts": "".join(f"INSERT INTO users VALUES {values};\n" for values in TUPLES),
    "inserts_with_columns": "".join(f"INSERT INTO u (id, name, hash) VALUES {row};\n" for row in TUPLES),
    "multiline_insert": "INSERT INTO users (id, name, hash) VALUES\n" + ",\n".join(TUPLES) + ";\n",
    "mysqldump": "-- MySQL dump\n\nCREATE TABLE `users` (\n  `id` int,\n  `name` text\n) ENGINE=InnoDB;\n"
    f"INSERT INTO `users` VALUES {','.join(TUPLES)};\n",
    "pg_dump": "--\n-- PostgreSQL database dump\n--\n\nSET statement_timeout = 0;\n\n" + COPY_BLOCK,
    "copy_block": COPY_BLOCK,
    "letter": f"Dear Zyxwv,\n\n{NOTE} Sadly, we could not.\n\nKind regards,\nAnn Smith\n",
    "letter_without_commas": f"Dear Zyxwv\n{NOTE}\n{NOTE}\nAnn Smith\n",
    "letter_with_one_comma_per_line": "Dear Zyxwv,\nAs agreed, we have closed your account.\nRegards,\n",
    "letter_with_address": f"Ann Smith\n17 Maple Ave\nYork\n3 May 2024\n\nDear Zyxwv\n\n{NOTE} {NOTE}\n\nAnn\n",
    "wrapped": "Zyxwv Smith came to the clinic on Monday, and said that\nthe pain had eased since she "
    "paid 1,500 for the new\ntreatment, which her brother had recommended to her\n",
    "indented": f"\t{NOTE}\n\tZyxwv did not answer the door.\n" * 5,
    "titled": f"Minutes\n\n{NOTE}\n\nZyxwv did not answer the door.\n",
    "one_line": "Hello Zyxwv, your new password is in the envelope.",
    "portuguese": "Prezado Zyxwv,\n\nInformamos que a sua conta foi encerrada, conforme pedido.\n\nAna\n",
    "korean": "Zyxwv 님께\n\n요청하신 계좌를 오늘 해지하였습니다.\n문의는 담당자에게 연락해 주십시오.\n\n김수민\n",
    "korean_wrapped": "Zyxwv 고객님께서 지난 주에 요청하신 계좌 해지 건은 담당 부서의\n" * 3,
    "report_with_tables": (f"{NOTE}\n\nname|age\n" + "Zyxwv Smith|34\n" * 20) * 4,
    "xml": '<?xml version="1.0"?>\n<people>\n' + "  <name>Zyxwv Smith</name>\n" * 9 + "</people>\n",
}
TABLES = {
    "header_only": ("name,age\n", 0),
    "one_row": ("Ann Smith,34\n", 1),
    "names": ("Ann Smith\nBob Jones\n", 2),
    "companies": ("Acme Widgets Inc.\nBank of the West (Holdings) Ltd.\n", 2),
    "addresses": ("서울특별시 강남구 테헤란로 12 삼성 빌딩 3층\n" * 3, 3),
    "one_column_with_nulls": ("email\nann@example.org\n\n\nbob@example.org\n", 4),
    "one_column_of_notes": (f'notes\n{NOTE}\n"Sadly, we could not.\n\n{NOTE}"\n{NOTE}\n', 3),
    "quoted_notes": (f'"{NOTE}"\n' * 3, 3),
    "notes": ("id,notes\n" + f"1,{NOTE * 20}\n" * 3, 3),
    "notes_without_header": (f"Ann Smith\t{NOTE}\n" * 2, 2),
    "spaces_after_commas": ("id, name, notes\n" + f"1, Ann Smith, {NOTE}\n" * 2, 2),
    "short_rows": (f"id,name,notes\n1,Ann,{NOTE}\n2,Bob\n3\n", 3),
    "title_and_footnote": ("Customers, 2024\n\nname;age\n" + "Ann Smith;34\n" * 9 + f"{NOTE}\n", 10),
    "long_title": (f"{NOTE}\nname,age\nAnn,3\n", 1),
    "trailing_delimiter": ("name;phone;\nAnn (home);;\nBob;(11) 5555-0100;\n", 2),
    "sql_in_cells": ("id,query\n" + '1,"INSERT INTO t VALUES (1, 2);"\n2,SELECT now();\n' * 3, 6),
}


@pytest.fixture(params=["stdin", "txt"])
def create_source(request, workspace, monkeypatch):
    def create(text):
        if request.param == "txt":
            return workspace.save(text, "in.txt")
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return "-"

    return create


@pytest.mark.parametrize("name", NON_TABLES)
def test_non_tabular_text_is_refused(workspace, create_source, name):
    with pytest.raises(VeuError, match="is not a table") as caught:
        workspace.copy(create_source(NON_TABLES[name]))
    assert "Zyxwv" not in str(caught.value)
    assert "out.csv" not in workspace.list_files()


@pytest.mark.parametrize("name", TABLES)
def test_tables_are_read(workspace, create_source, name):
    text, row_count = TABLES[name]
    assert workspace.read(create_source(text))[1].height == row_count


def test_extension_or_delimiter_declares_a_table(workspace):
    text = f"{NOTE}\n" * 3
    assert workspace.read(workspace.save(text, "in.csv"))[1].height == 3
    assert workspace.read(workspace.save(text, "in.txt"), Layout(delimiter=","))[1].height == 3
