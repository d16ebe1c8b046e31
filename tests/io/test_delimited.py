import polars as pl
import pytest

from veu.errors import VeuError
from veu.io import Layout, open_source

PORTUGUESE = "nome;cidade;saldo\r\nJoão Araújo;São Luís;1,5\r\nConceição;Maceió;20,75\r\n"
KOREAN = "이름,주소,나이\n김수민,서울특별시 강남구,31\n똠방각하,부산광역시 중구,45\n"


@pytest.mark.parametrize(
    ("text", "codec", "encoding"),
    [
        (PORTUGUESE, "utf-8", "utf-8"),
        (PORTUGUESE, "utf-8-sig", "utf-8"),
        (PORTUGUESE, "cp1252", "cp1252"),
        (PORTUGUESE + "“Zé” – €;x;1\r\n", "cp1252", "cp1252"),
        (PORTUGUESE, "utf-16", "utf-16"),
        ("\ufeff" + KOREAN, "utf-16-be", "utf-16"),
        (KOREAN, "cp949", "cp949"),
        (KOREAN, "utf-8", "utf-8"),
        ("id,nome\n1,CONCEIÇÃO\n", "utf-8", "utf-8"),
        ("id,ativo\n1,NÃO\n", "cp1252", "cp1252"),
        ("id,name\n1,Ann\n", "ascii", "utf-8"),
    ],
)
def test_encoding_is_detected_and_preserved(workspace, text, codec, encoding):
    path = workspace.save(text.encode(codec))
    layout, rows = workspace.read(path)
    assert layout.encoding == encoding
    assert rows.equals(workspace.read(workspace.save(text, "clean.csv"))[1])
    assert workspace.copy(path).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_utf16_without_bom_requires_explicit_encoding(workspace, codec):
    path = workspace.save(KOREAN.encode(codec))
    with pytest.raises(VeuError, match="encoding"):
        workspace.read(path)
    assert workspace.read(path, Layout("utf-16"))[1]["이름"].to_list() == ["김수민", "똠방각하"]
    assert workspace.copy(path, layout=Layout("utf-16")).read_bytes() == path.read_bytes()


def test_detection_finds_accent_in_last_row(workspace):
    path = workspace.save(b"id,name\n" + b"1,Ann Smith\n" * 400_000 + "2,João Araújo\n".encode("cp1252"))
    layout, rows = workspace.read(path)
    assert (layout.encoding, rows["name"][-1]) == ("cp1252", "João Araújo")


@pytest.mark.parametrize("character", ["한", "\x85"])
def test_copy_rejects_unencodable_character(workspace, character):
    path = workspace.save(PORTUGUESE.encode("cp1252"))
    with pytest.raises(VeuError, match="column 'cidade' would get a character that cp1252"):
        workspace.copy(path, transform=lambda rows: rows.with_columns(cidade=pl.lit(character)))


@pytest.mark.parametrize(
    ("text", "delimiter", "title_rows", "columns", "height"),
    [
        ("name,age\nAnn,3\n", ",", 0, ["name", "age"], 1),
        ("name,age", ",", 0, ["name", "age"], 0),
        ("name\tnote\rAnn\ta, b\rBob\tc, d\r", "\t", 0, ["name", "note"], 2),
        ("name,tags\nAnn,a|b\nBob,c|d\n", ",", 0, ["name", "tags"], 2),
        ("sep=|\r\nname|age\r\nAnn|3\r\n", "|", 0, ["name", "age"], 1),
        ("\n\nname,age\n\nAnn,3\n  \n\nBob,4\n\n", ",", 2, ["name", "age"], 2),
        ("Clientes, 2024\n\nnome;saldo\nAna;1,5\nRui;2,5\n", ";", 2, ["nome", "saldo"], 2),
        (
            "Lista;;;\nData:;01/02/2024;;\n;;;\nid;nome;uf;n\n1;Ana;SP;2\n",
            ";",
            3,
            ["id", "nome", "uf", "n"],
            1,
        ),
        (",name,name,name_2,\n0,a,b,c,d\n", ",", 0, ["column_1", "name", "name_3", "name_2", "column_5"], 1),
        ("name,2019,2020\nAnn,3,4\n", ",", 0, ["name", "2019", "2020"], 1),
        ("Q001,Q002,Peso\nA,B,70\n", ",", 0, ["Q001", "Q002", "Peso"], 1),
        ("film,snack\nAlien,Nachos\n", ",", 0, ["film", "snack"], 1),
        ("*,^a.*$,id\nx,y,1\n", ",", 0, ["column_1", "column_2", "id"], 1),
        ("name\nAnn\n\nBob\n", ",", 0, ["name"], 3),
        ('id,size\n1,5" disk\n2,"a\nb"\n3\n', ",", 0, ["id", "size"], 3),
    ],
)
def test_layout_is_detected_and_preserved(workspace, text, delimiter, title_rows, columns, height):
    path = workspace.save(text)
    layout, rows = workspace.read(path)
    assert (layout, rows.columns, rows.height) == (
        Layout("utf-8", delimiter, title_rows, True),
        columns,
        height,
    )
    assert workspace.copy(path).read_bytes() == path.read_bytes()
    assert workspace.read(path, layout)[1].equals(rows)


@pytest.mark.parametrize(
    "text",
    [
        "Ann Smith,ann@example.org\nBob Jones,bob@example.org\n",
        "Ana;1,5;2,5\nRui;3,5;4,5\n",
        "Ann Smith,York\nBob Jones,Leeds\n",
        "Ann Smith\nBob Jones\n",
        "Ann Smith,unknown\nBob Jones,34\n",
        "Ann Smith\nBob Jones,34,York\nCy Young,35,Hull\n",
        "Ann Smith,,\nBob Jones,34,York\nCy Young,35,Hull\n",
        "Ann Smith,Nome,99762\nBob Jones,Juneau,99801\n",
        "Ann Smith,patient,34\nBob Jones,doctor,51\n",
        "Ann Smith,client\nBob Jones,client\n",
        "김수민,서울\n이지훈,부산\n",
        "Ann Smith,34\n",
        "Ann Smith,email\nBob Jones,phone\n",
    ],
)
def test_data_row_is_not_detected_as_header_or_title(workspace, text):
    layout, rows = workspace.read(workspace.save(text))
    assert (layout.header, layout.title_rows) == (False, 0)
    assert (rows.columns[0], rows.height) == ("column_1", text.count("\n"))


def test_header_false_disables_title_detection(workspace):
    assert workspace.read(workspace.save("Ann\nname,age\nBob,3\n"), Layout(header=False))[1].height == 3


def test_read_preserves_exact_cell_text(workspace):
    _, rows = workspace.read(workspace.save('id,a,b,c\n007, x ,"",\nNULL,NaN,"1""2"\n'))
    assert rows.rows() == [("007", " x ", "", None), ("NULL", "NaN", '1"2', None)]


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ('id,name\n1,"a,b"\n', "x", "id,name\n1,x\n"),
        ("id,name\n1,a\n", 'x,"y', 'id,name\n1,"x,""y"\n'),
        ("id,name\n1,a\n", "", "id,name\n1,\n"),
        ('"id","name"\n"1","a"\n', None, '"id","name"\n"1",""\n'),
        ('"id","name"\n1,"a"\n', "x", '"id","name"\n1,"x"\n'),
        ("id,name,age\n1\n\n2,a,3", "x", "id,name,age\n1,x\n\n2,x,3"),
        ("id,name\n1,a\n", 5, "id,name\n1,5\n"),
        ("name\na\nb", None, 'name\n""\n""'),
    ],
)
def test_new_cells_follow_source_quoting(workspace, before, new, after):
    copy = workspace.copy(workspace.save(before), transform=lambda rows: rows.with_columns(name=pl.lit(new)))
    assert copy.read_text() == after


def test_dropping_columns_preserves_other_headers_and_all_rows(workspace):
    path = workspace.save("id,name,name\n1,a,b\n2\n3,c,\n")
    assert (
        workspace.copy(path, transform=lambda rows: rows.select("name_2")).read_text() == 'name\nb\n""\n""\n'
    )
    with pytest.raises(VeuError, match="every column is dropped"):
        workspace.copy(path, transform=lambda rows: rows.select())


def test_titles_are_transformed(workspace):
    path = workspace.save('"For Ann";;\nBy Ann\n\nid;name;age\n1;Bob;3\n')
    copy = workspace.copy(path, transform_text=lambda titles: titles.str.replace("Ann", "x;y"))
    assert copy.read_text() == '"For x;y";;\n"By x;y"\n\nid;name;age\n1;Bob;3\n'


def test_output_extension_selects_delimiter(workspace):
    tsv = workspace.copy(workspace.save('id,name\n1,"a,b"\n2,c\td\n'), "out.tsv")
    assert tsv.read_text() == 'id\tname\n1\ta,b\n2\t"c\td"\n'
    assert workspace.copy(tsv).read_text() == 'id,name\n1,"a,b"\n2,c\td\n'


@pytest.mark.parametrize("note", ["plain", '"7,a\n8,b\n""9"",c\n"', '5" disk'])
def test_sample_returns_exact_rows_across_file(workspace, note):
    row_count = 150_000
    path = workspace.save("id,note\n" + "".join(f"{100_000 + i},{note}\n" for i in range(row_count)))
    with open_source(path) as source:
        (table,) = source.tables
        sample = table.sample(500)
        assert sample.equals(table.sample(500))
        assert set(sample["note"]) == {next(table.read_frames())["note"][0]}
    ids = sample["id"].cast(int) - 100_000
    assert ids.n_unique() == 500
    assert (ids[0], ids[-1], (ids * 10 // row_count).n_unique()) == (0, row_count - 1, 10)


def test_wide_table_round_trips(workspace):
    path = workspace.save(
        ",".join(f"c_{i}" for i in range(500)) + "\n" + (",".join(["1"] * 500) + "\n") * 300
    )
    assert workspace.read(path)[1].shape == (300, 500)
    assert workspace.copy(path).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_accented_text_is_not_detected_as_korean(tmp_path, encoding):
    fruits = [f"maçã {number}" for number in range(40)]
    (tmp_path / "fruits.csv").write_text("\n".join(["fruit", *fruits]), encoding)
    with open_source(tmp_path / "fruits.csv") as source:
        assert next(source.tables[0].read_frames()).to_series().to_list()[-40:] == fruits


@pytest.mark.parametrize(
    "text",
    [
        ",Soil,Use\n0,Dry,Hay\n1,Wet,Use\n",
        "Crop,1940,1945,1950\nMaize,22.2,44.5,59.6\nRice,10.5,15.5,29.0\n",
        "Ship,Built,Crew,Tons,Draft,Beam,65.69\nAurora,1960,12,300,4,9,0\nBrisa,1965,9,250,3,8,1\n",
    ],
)
def test_statistical_table_header_is_detected(workspace, text):
    assert workspace.read(workspace.save(text))[0].header
