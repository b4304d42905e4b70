import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paratok.corpora.folder import read_folder
from paratok.corpora.schema import Problem
from paratok.corpora.texts import read_text
from paratok.errors import InputError
from paratok.retrieval.queries.terms import read_terms

AUDIO = {"007/a.wav": 0.1, "zoé/a.wav": 0.1}
EXPECTED = [("007/a.wav", "007", "Yes, it\u2019s so."), ("zoé/a.wav", "Zoé", "NA")]
CLEAN = 'file_name,speaker,text\n007/a.wav,007,"Yes, it\u2019s so."\nzoé/a.wav,Zoé,NA\n'
SEMICOLONS = "file_name;speaker;text\n007/a.wav;007;Yes, it\u2019s so.\nzoé/a.wav;Zoé;NA\n"
RECORDS = [{"audio_filepath": file, "speaker_id": speaker, "Text": text} for file, speaker, text in EXPECTED]


def listed(source):
    return [row.message if isinstance(row, Problem) else (row.id, row.speaker, row.text) for row in read_folder(source)]


TABLES = {
    "clean.csv": CLEAN,
    "semicolons.csv": SEMICOLONS,
    "hint.csv": "sep=;\n" + SEMICOLONS,
    "pipes.csv": SEMICOLONS.replace(";", "|"),
    "metadata.txt": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "bom.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows-1252.csv": SEMICOLONS.encode("cp1252"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "headers.CSV": CLEAN.replace("file_name,speaker,text", " File Name ,SPEAKER ID,Transcript"),
    "title.csv": "My recordings, May,\n\n" + CLEAN.replace("\n", ",\n,,\n\n"),
    "joined.csv": CLEAN.replace("\nzoé", "\nfile_name,speaker,text\nzoé"),
    "backslashes.csv": CLEAN.replace("/", "\\"),
    "drive.csv": CLEAN.replace("007/", "C:\\Users\\me\\007\\").replace("zoé/", "D:\\ZOE\u0301\\"),
    "decomposed.csv": CLEAN.replace("é", "e\u0301"),
    "no-suffix.csv": CLEAN.replace(".wav", ""),
    "pasted.csv": f"Here it is:\n```csv\n{CLEAN}```\nAnything else?\n",
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(make, name):
    assert listed(make(AUDIO | {name: TABLES[name]})) == EXPECTED


def test_parquet(make):
    folder = make(AUDIO)
    pq.write_table(pa.Table.from_pylist(RECORDS), folder / "metadata.parquet")
    assert listed(folder) == EXPECTED


def test_parquet_that_holds_its_audio(make, prepare):
    folder = make({"a.wav": 0.5})
    audio = (folder / "a.wav").read_bytes()
    pq.write_table(
        pa.Table.from_pylist([{"audio": {"bytes": audio, "path": None}, "text": "hi"}] * 2), folder / "t.parquet"
    )
    assert [row["audio"]["bytes"] for row in prepare("folder", folder / "t.parquet").rows.values()] == [audio] * 2


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("ab éÃ©üñ\u2019€Ж中ω힣\n,"))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.txt"
    path.write_bytes(text.encode())
    assert read_text(path) == text


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("aí \u2019£\u2013éÀ\n"))
def test_the_rest_is_windows_1252(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.txt"
    path.write_bytes(f"é {text}".encode("cp1252"))
    assert read_text(path) == f"é {text}"


def test_an_assumed_encoding_is_said_and_another_can_be_named(make, prepare):
    texts = {"a": "Nω sué ti émifua", "b": "It\u2019s £5 \u2013 isn\u2019t it?"}
    folder = make({"a.wav": 0.1, "b.wav": 0.1, "a.lab": texts["a"], "b.lab": texts["b"].encode("cp1252")})
    result = prepare("folder", folder)
    assert {row["text"] for row in result.rows.values()} == set(texts.values())
    assert result.stderr.count("read as Windows-1252") == 1 and "b.lab: is not Unicode" in result.stderr
    (folder / "b.lab").write_text("Щи", "cp1251")
    result = prepare("folder", folder, "--encoding", "cp1251")
    assert {row["text"] for row in result.rows.values()} == {texts["a"], "Щи"} and "1252" not in result.stderr
    assert "no encoding is named 'klingon'" in prepare("folder", folder, "--encoding", "klingon").stderr


def test_a_table_of_terms_is_read_in_the_same_way(tmp_path):
    (tmp_path / "terms.csv").write_text("Here:\n```csv\nterm\n" + "Щи" + "\n```\nAnything else?\n", "cp1251")
    assert [term.name for term in read_terms(tmp_path / "terms.csv", encoding="cp1251")] == ["Щи"]


def test_ljspeech(make):
    table = 'LJ-1|"In 1450, he said|"In fourteen fifty, he said\nLJ-2|Yes; so, "no"|Yes; so, "no"\n"LJ-3"|"Short"|\n'
    folder = make({f"wavs/LJ-{number}.wav": "" for number in (1, 2, 3)} | {"metadata.csv": table})
    assert [text for _, _, text in listed(folder)] == ['"In fourteen fifty, he said', 'Yes; so, "no"', "Short"]


def test_a_blank_speaker_cell_invents_nobody(make):
    files = dict.fromkeys(("ann/a.wav", "ann/b.wav", "clips/c.wav"), "")
    table = "file,speaker,text\nann/b.wav, ,hi\nann/a.wav,Ann,hi\nclips/c.wav,,hi"
    first, second, problem = listed(make(files | {"t.csv": table}))
    assert first[1] == second[1] == "Ann" and "line 4: has no speaker" in problem
    assert [row[1] for row in listed(make({"t.csv": table.replace("Ann", "")}))] == ["ann", "ann", "clips"]


def test_quotation_marks_do_not_swallow_rows(make):
    texts = ['"Stop," he said.', '"It began', "here", 'and ended."', '"""Quoted"" over\ntwo lines"']
    table = "path\tsentence\n" + "".join(f"{number}.wav\t{text}\n" for number, text in enumerate(texts))
    folder = make({f"clips/{number}.wav": 0.1 for number in range(5)} | {"all.tsv": table})
    assert [text for _, _, text in listed(folder)] == [*texts[:4], '"Quoted" over\ntwo lines']


def test_each_bad_row_is_named_and_the_rest_are_kept(make, prepare):
    rows = [
        "007/a.wav,fine",
        "gone.wav,x",
        "a.wav,x",
        "zoé/a.wav,one, two",
        "zoé/a.wav,",
        "bad.wav,x",
        "007/a.wav,again",
    ]
    result = prepare("folder", make(AUDIO | {"bad.wav": "not audio", "t.csv": "\n".join(["file,text", *rows])}))
    assert (result.exit_code, [row["text"] for row in result.rows.values()]) == (1, ["fine"])
    causes = ["no such file", "could be 007/a.wav or zoé/a.wav", "more cells", "no transcript", "bad.wav", "twice"]
    problems = (result.output / "problems.txt").read_text("utf-8").splitlines()
    for line, (cause, problem) in enumerate(zip(causes, problems, strict=True), 3):
        assert f"t.csv, line {line}: " in problem and cause in problem and problem in result.stderr


def test_a_missing_file_is_not_replaced_by_its_namesake(make):
    (problem,) = listed(make({"a.wav": 0.1, "ann/a.wav": 0.1, "t.csv": "file,text\nbob/a.wav,hi"}))
    assert "no such file" in problem


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t.csv": "007/a.wav,hello"}, "found no header with a file column"),
        ({"t.csv": "file,text,text\n007/a.wav,a,b"}, "two columns are named 'text'"),
        ({"a.csv": CLEAN, "b.csv": CLEAN}, "holds a.csv and b.csv; name one"),
        ({"t.parquet": "not parquet"}, "cannot be read as Parquet"),
        ({"t.csv": CLEAN.encode("utf-16-le")}, "name its --encoding"),
        ({"t.csv": b"\xef\xbb\xbf" + CLEAN.encode("cp1252")}, "is not valid utf-8"),
        ({"metadata.csv": "a|ann|Hello there"}, "add a header"),
    ],
)
def test_ambiguous_tables_are_refused(make, files, message):
    with pytest.raises(InputError, match=message):
        listed(make(AUDIO | files))


def test_transcripts_beside_recordings(make, prepare):
    files = {
        "ann/a.wav": 0.1,
        "ann/a.txt": "Hello\r\nthere".encode("utf-16"),
        "bob/a.b.flac": 0.2,
        "bob/a.b.lab": "HELLO THERE",
    }
    result = prepare("folder", make(files | {"bob/c.wav": 0.1, "bob/._a.wav": "junk", "speakers.csv": "name\nann"}))
    found = {(row["speaker"], row["group"], row["duration"]) for row in result.rows.values()}
    assert found == {("ann", "hello there", 0.1), ("bob", "hello there", 0.2)}
    assert result.exit_code == 1 and "bob/c.wav: has no transcript" in result.stderr


@pytest.mark.parametrize("labels", ["0 1200000 sil\n1200000 1900000 h", "#\n0.18 125 pau", "0.00\t0.52\thello"])
def test_timed_labels_are_not_taken_for_a_transcript(make, labels):
    problem, digits = listed(make({"a.wav": 0.1, "a.lab": labels, "b.wav": 0.1, "b.lab": "0 800 123"}))
    assert "holds timed labels" in problem and digits[2] == "0 800 123"


def test_spans_are_cut(make, prepare):
    spans = ["0,5;1,25;one", "0:01.5;2;two", "500;1250;late", "soon;1;x", ";1;x"]
    table = "file;Start (s);End (s);text" + "".join(f"\na.wav;{span}" for span in spans)
    result = prepare("folder", make({"a.wav": 2, "t.csv": table}))
    assert {row["text"]: row["duration"] for row in result.rows.values()} == {"one": 0.75, "two": 0.5}
    assert "line 4: " in result.stderr and "line 5: 'soon' is not a time" in result.stderr
    assert "line 6: has half of a span" in result.stderr


def test_a_split_column_is_kept_unless_a_rule_is_chosen(make, prepare):
    folder = make(AUDIO | {"t.csv": "file,text,split\n007/a.wav,hi,Dev\nzoé/a.wav,hi,train"})
    assert {name: row["split"] for name, row in prepare("folder", folder).rows.items()} == {
        "007/a.wav": "validation",
        "zoé/a.wav": "train",
    }
    assert len({row["split"] for row in prepare("folder", folder, "--split", "text").rows.values()}) == 1
