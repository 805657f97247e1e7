import gzip
import io

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from unsweep.errors import InputError
from unsweep.formats.tables import parse_table, read_table
from unsweep.formats.text import lines_of

CLEAN = "dm,snr,time_s\n1.5,7,-0.25\n20,8.125,3\n"
VALUES = [[1.5, 20], [7, 8.125], [-0.25, 3]]


def parse(text, **options):
    return parse_table(lines_of(io.BytesIO(text.encode()), "t.csv"), "t.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").upper(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("-", "−"),
        CLEAN.replace("\n", ",\n") + ",,,\n\n",
        "Beam 7, second pass\nRows,2\n\n" + CLEAN,
        "Events,,\n,,\n" + CLEAN,
        "sep=,\n" + CLEAN.replace("\n20", "\n  \n# a remark\n20"),
        CLEAN.replace("time_s\n", "time_s\n(pc/cc),,(s)\n"),
        CLEAN.replace("time_s\n", "time_s\npc/cm3,,s\n-----,---,---\n"),
        CLEAN.replace(",", " | ") + "Total | 15.125 | 2.75\n",
        "# DM   SNR   Time (s)\n  1.5  7 \t-0.25  # bright\n 20.0  8.125  3\n",
        '"dm","snr","time_s"\n"1,5","7","-0,25"\n"20","8,125","3"',
    ],
)
def test_every_way_of_saving_gives_the_same_numbers(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode())
    table = read_table(path)
    assert [table.numbers(name).tolist() for name in ("dm", "snr", "time_s")] == VALUES
    assert len(table.names) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\nabout 3,4\n", "line 4, column a: 'about 3' is not a number"),
        ("a,b\n1,2\n#DIV/0!,4\n", "line 3, column a"),
        ("x1,2,3\n4,5,6\n", "line 1, column column_1"),
        ("a,b\n1,2\n3\n4,5\n", "line 3 has 1 cells"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 1 has 2 names"),
        ("a\tb\n1,234\t2.5\n", "decimal or thousands"),
        ("a;b\n1.234;2,5\n", "decimal or thousands"),
        ("a,b\nc,d\n1,2\n3,4\n", "lines 1 and 2 could both be the header"),
        ('a,b\n1,2\n3,"x\n5,6\n', "line 3 has a stray quotation mark"),
        ("1\xa0234,5\t2,5\n1\xa0000,5\t3,5\n", "line 1, column column_1: .* not a number"),
        ("a\0,b\n", "not a text table"),
    ],
)
def test_ambiguous_text_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        parse(text).numbers(0)


def test_gzip_and_a_padded_title_over_no_header(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"Beam 7,,\n,,\na,1,2\nb,3,4\n"))
    assert read_table(path).numbers(2).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1" * 2**21, "a line of over"),
        (b"1," * 30_000, "limit is 20,000"),
        (b"PK\3\4", "save the table as CSV"),
        (CLEAN.encode("utf-16"), "save it as CSV in UTF-8"),
    ],
    ids=["long", "wide", "workbook", "utf-16"],
)
def test_what_is_no_table_is_refused(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"t.csv: .*{cause}"):
        read_table(tmp_path / "t.csv")


def test_blank_cells_words_and_quotes():
    table = parse('name,x,label\n"a, ""b""\nc",,pulsar\n007,n/a,RFI\nd,3,?\n')
    assert table.text("name") == ['a, "b"\nc', "007", "d"]
    assert table.text(-1) == ["pulsar", "RFI", ""]
    np.testing.assert_equal(table.numbers("x"), [np.nan, np.nan, 3])
    assert [table.is_numeric(i) for i in range(3)] == [False, True, False]
    with pytest.raises(InputError, match="line 2, column x: a number is needed"):
        table.numbers("x", required=True)


def test_small_and_odd_tables():
    assert len(parse("")) == 0
    assert parse("dm fitted\n-- ------\n1 True\n2 FALSE\n").numbers("fitted").tolist() == [1, 0]
    assert parse("# DM Sigma Time (s)\n").names == ["DM", "Sigma", "Time (s)"]
    assert parse("0,1,2,label\n5,6,7,1\n").names == ["0", "1", "2", "label"]
    assert parse("50.0\n60\n").numbers(0).tolist() == [50, 60]
    assert len(parse("1,2,pulsar\n3,4,rfi\n")) == 2
    np.testing.assert_equal(
        parse("50\n60 0.1\n70\n", ragged=True).numbers(1), [np.nan, 0.1, np.nan]
    )


@given(
    st.lists(st.lists(st.floats(allow_nan=False), min_size=3, max_size=3), min_size=1, max_size=80),
    st.sampled_from([",", ";", "\t", "  "]),
    st.booleans(),
)
def test_numbers_come_back_exactly(rows, separator, header):
    lines = [separator.join(map(repr, row)) for row in rows]
    table = parse_table([separator.join("abc")] * header + lines)
    assert table.has_header == header
    assert np.column_stack([table.numbers(i) for i in range(3)]).tolist() == rows


def test_arff_and_parquet(tmp_path):
    arff = tmp_path / "t.ARFF"
    arff.write_text(
        "% c\n@relation r\n@ATTRIBUTE 'the dm' real\n@attribute class{a,'b c'}\n"
        "@DATA\n?,a % x\n2,'b c'\n"
    )
    parquet.write_table(pa.table({"the dm": [None, 2], "class": ["a", "b c"]}), tmp_path / "t.pq")
    for table in (read_table(arff), read_table(tmp_path / "t.pq")):
        np.testing.assert_equal(table.numbers("The_DM"), [np.nan, 2])
        assert table.text("class") == ["a", "b c"]
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "t.pq").read_bytes()[:50])
    with pytest.raises(InputError, match="damaged Parquet"):
        read_table(tmp_path / "cut.parquet")


def test_public_forms_of_htru2_agree(data):
    forms = [
        read_table(data / "htru2" / n) for n in ("HTRU_2.csv", "HTRU_2.arff", "pulsar_stars.csv")
    ]
    assert [table.has_header for table in forms] == [False, True, True]
    for table in forms:
        assert (len(table), table.numbers(-1).sum()) == (17898, 1639)
