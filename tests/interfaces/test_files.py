"""An ordinary file, however it was saved, reads as a clean one does."""

import csv
import io
import json
import random

import pytest

from playground import SpecError
from playground.files.entries import read_entries
from playground.files.prompts import read_prompts
from playground.files.reading import File
from playground.limits import LOCAL, PUBLIC

ENTRIES = ["café", "007", "NA", "1e3", " New York", "naïve – “quoted”", "Washington, D.C.", 'a "b"; c']
PROMPTS = [("Grüezi, wie geht's?", "007"), ('He said "no"; then', ""), ("Two\nlines, and", "NA"), ("1e3", "1.50")]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
LINE_ENDS = ["\n", "\r\n", "\r"]


def entries(name, text, column=None):
    return read_entries(File(name, text.encode()), LOCAL, column)


def prompts(name, text):
    return [
        (line.number, line.prompt, line.expected, bool(line.skipped))
        for line in read_prompts(File(name, text.encode()), LOCAL)
    ]


def as_a_spreadsheet_saves(rng, heading, rows):
    delimiter, width = rng.choice(",;\t"), len(heading) + rng.choice([0, 0, 2])
    title = rng.choice([[], [["Export of 3 May"]], [["Our list, final"], []]])
    heading = [rng.choice([str, str.upper, lambda name: f" {name} "])(name) for name in heading]
    table = [*title, heading, *(each for row in rows for each in [row, *[[]] * rng.choice([0, 0, 1])])]
    if rng.random() < 0.5:
        table = [[*row, *[""] * (width - len(row))] for row in table]
    text = io.StringIO()
    csv.writer(
        text, delimiter=delimiter, lineterminator="\n", quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ).writerows(table)
    name = rng.choice(["a.tsv", "a.csv"]) if delimiter == "\t" else "A.CSV"
    return File(name, text.getvalue().replace("\n", rng.choice(LINE_ENDS)).encode(rng.choice(ENCODINGS)))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("line_end", LINE_ENDS)
@pytest.mark.parametrize("listed", [ENTRIES, ["café"], ["Zürich", "Genève"], ["a", "bc"]])
def test_text_and_json_read_the_same_however_they_were_saved(encoding, line_end, listed):
    text = File("a.txt", line_end.join([*listed, "", ""]).encode(encoding))
    as_json = File("a.json", json.dumps(listed, ensure_ascii=False).encode(encoding))
    assert read_entries(text, LOCAL) == read_entries(as_json, LOCAL) == as_json.json() == listed
    assert text.prompt() == "\n".join(listed) + "\n"


def test_tables_read_the_same_however_they_were_saved():
    rng = random.Random(0)
    for _ in range(400):
        listed = rng.sample(ENTRIES, rng.randint(1, len(ENTRIES)))
        alone = as_a_spreadsheet_saves(rng, ["entry"], [[entry] for entry in listed])
        among = as_a_spreadsheet_saves(
            rng, ["id", "city", "note"], [["1", entry, rng.choice(["", "x"])] for entry in listed]
        )
        assert read_entries(alone, LOCAL) == listed, alone
        assert read_entries(among, LOCAL, "City") == listed, among
        asked = rng.sample(PROMPTS, rng.randint(1, len(PROMPTS)))
        file = as_a_spreadsheet_saves(rng, ["prompt", "expected"], asked)
        assert [(line.prompt, line.expected or "", line.skipped) for line in read_prompts(file, LOCAL)] == [
            (*pair, None) for pair in asked
        ], file


def test_spaces_after_the_commas_and_a_code_fence_are_no_part_of_a_table():
    assert entries("a.csv", '```csv\nid, entry\n1, "Washington, D.C."\n2, 007\n```\n') == ["Washington, D.C.", "007"]


def test_json_numbers_stay_as_typed_and_lists_are_ids():
    assert entries("a.json", '[1e3, 1.50, "007", [1, 2]]') == ["1e3", "1.50", "007", [1, 2]]
    assert entries("a.json", '[{"id": 1, "name": 1e3}, {"id": 2, "name": "NA"}]') == ["1e3", "NA"]


def test_a_column_by_number_and_an_entry_that_looks_like_a_heading():
    assert entries("a.csv", "1;Paris\n2;Rome\n", "2") == ["Paris", "Rome"]
    assert entries("a.csv", "Paris\nRome\n", "1") == ["Paris", "Rome"]
    assert entries("a.csv", "date\nname\ntime\n", "1") == ["date", "name", "time"]
    assert entries("a.csv", "label\ntext\nimage\n") == ["text", "image"]
    assert entries("a.tsv", 'id\tentry\n1\t"Hi" he said\n2\t5" nail\n') == ['"Hi" he said', '5" nail']


@pytest.mark.parametrize(
    ("name", "text", "column", "message"),
    [
        ("a.csv", "Paris\nRome\n", None, "If that is a heading, pass --column"),
        ("a.csv", "date\nname\ntime\n", None, "If that is a heading, pass --column"),
        ("a.csv", "name,label\na,b\n", None, "say which column"),
        ("a.csv", "id,city\n1,Rome\n", "citty", "Did you mean city"),
        ("a.csv", "id,entry\n1,Rome\n2,Paris\n3,Washington, D.C.\n", None, "line 4: it has 3 cells"),
        ("a.csv", 'id,entry\n1,"Rome\n2,Paris\n', None, "line 2 has a stray quote"),
        ("a.csv", "\n\n", None, "no rows"),
        ("a.txt", "\n\n", None, "no entries"),
        ("a.json", '{"a": 1}', None, "should be a list"),
        ("a.xlsx", "PK\x03\x04\x14\0\0\0\x08\0", None, "Save it as"),
    ],
)
def test_an_ambiguous_or_broken_list_is_refused_with_the_cause(name, text, column, message):
    with pytest.raises(SpecError, match=message):
        entries(name, text, column)


def test_a_bad_line_of_prompts_is_skipped_and_the_rest_are_read():
    lines = '{"prompt": "a", "expected": 1e3}\n\n{broken\n[1]\n{"prompt": "b"}\n'
    assert prompts("a.jsonl", lines) == [
        (1, "a", "1e3", False),
        (3, "", None, True),
        (4, "", None, True),
        (5, "b", None, False),
    ]
    assert [skipped for *_, skipped in prompts("a.csv", "prompt,expected\na,b\nc,d,e\nf,g\n")] == [False, True, False]
    with pytest.raises(SpecError, match="no column is headed prompt"):
        prompts("a.csv", "a,b\nc,d\n")
    with pytest.raises(SpecError, match="201 prompts are more than"):
        read_prompts(File("a.txt", b"a\n" * 201), PUBLIC)


def test_nothing_but_spec_errors_come_out():
    rng = random.Random(0)
    bits = [b"prompt", b"entry", b"\xff\xfe", b'"\\ud800"', *(bytes([byte]) for byte in b',;\t"\n\r\0\x81[]{}:1 ')]
    readers = (
        lambda file: read_entries(file, LOCAL, rng.choice([None, "1", "entry"])),
        lambda file: read_prompts(file, LOCAL),
    )
    read = 0
    for _ in range(3000):
        file = File(
            rng.choice(["a.csv", "a.tsv", "a.json", "a.jsonl", "a.txt"]),
            b"".join(rng.choices(bits, k=rng.randint(0, 12))),
        )
        for reader in readers:
            try:
                read += bool(reader(file))
            except SpecError as error:
                assert file.name in str(error)
    assert read > 500
