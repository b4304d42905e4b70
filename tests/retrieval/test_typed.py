"""Typed queries and tables of terms, through the command, on the bundled recordings."""

import csv
import json
import shutil

import pytest
from praatio import textgrid
from pympi import Eaf

import paratok
from paratok.errors import InputError
from paratok.retrieval.queries.terms import Term, read_terms
from paratok.retrieval.queries.typed import Text

TABLE = 'term,example\ntelescope,\nharbour,a.wav\nharbour,"sub/b.wav#t=1,2"\nZoë,\n'
SEMICOLONS = "Our list;;\n\n Terms ;Example 1;Example 2\ntelescope;;\n;;\nharbour ;a.wav;sub/b.wav#t=1,2\nZoe\u0308;;\n"
SAVED = {
    "plain": TABLE.encode(),
    "excel": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows-1252": TABLE.encode("cp1252"),
    "unicode text": "Term\tExample\ntelescope\nharbour\ta.wav\nharbour\tsub\\b.wav#t=1,2\nZoë\n".encode("utf-16"),
    "semicolons": SEMICOLONS.encode(),
    "typed by hand": TABLE.replace('"', "").replace("harbour,", "harbour, ").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_table_means_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "terms.csv").write_bytes(SAVED[saved])
    assert [(term.name, term.examples) for term in read_terms(tmp_path / "terms.csv")] == [
        ("telescope", [Text("telescope")]),
        ("harbour", [str(tmp_path / "a.wav"), str(tmp_path / "sub/b.wav#t=1,2")]),
        ("Zoë", [Text("Zoë")]),
    ]


def test_a_curly_apostrophe_does_not_split_a_term(tmp_path):
    (tmp_path / "terms.csv").write_text("term,example\nO'Neill,a.wav\nO’Neill,b.wav\n", encoding="utf-8")
    assert [(term.name, len(term.examples)) for term in read_terms(tmp_path / "terms.csv")] == [("O'Neill", 2)]


def test_a_row_can_give_its_own_spelling_and_language(tmp_path):
    (tmp_path / "terms.csv").write_text("term,text,language\nchief,/mokonzi/,\nmaison,,fr\n")
    assert read_terms(tmp_path / "terms.csv") == [
        Term("chief", "/mokonzi/", [Text("/mokonzi/")]),
        Term("maison", "maison", [Text("maison", "fr")]),
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("word\nx\n", "no header"),
        ("term\n", "no terms"),
        ("term,example\n,a.wav", "line 2"),
        ("term\nSmith, Jo", "quote"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, table, cause):
    (tmp_path / "terms.csv").write_text(table)
    with pytest.raises(InputError, match=cause):
        read_terms(tmp_path / "terms.csv")


@pytest.mark.parametrize(
    ("text", "phones"),
    [
        (Text("Cambridge!"), "K EY M B R IH JH"),
        (Text("2 cats"), "T UW K AE T S"),
        (Text("château", "fr"), "SH AA T AO"),
        (Text("Москва", "ru-RU"), "M AA S K V AA"),
        (Text("nyumba", "und"), "N Y UW M B AA"),
        (Text("/ˈt͡ʃaːɾʊ̃/"), "CH AA DX UW"),
        (Text("call [Stella]"), "K AO L S T EH L AH"),
        (Text("call /stɛlə/"), "K AO L S T EH L AH"),
        (Text("mwεnέ tsω", "und"), "M W EH N EH T S AO"),
        (Text("ŋɡo", "ipa"), "NG G AO"),
    ],
)
def test_pronunciations(text, phones):
    assert " ".join(phone for word in text.pronunciations()[0] for phone in word) == phones


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (Text("Москва"), "in English"),
        (Text("a", "xx"), "no pronouncer"),
        (Text("/a€/"), "IPA"),
        (Text("a" * 501), "500"),
    ],
)
def test_what_cannot_be_pronounced_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        text.pronunciations()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("typed")
    shutil.copytree(examples, folder / "audio", ignore=shutil.ignore_patterns("telescope*"))
    shutil.copy(examples / "telescope-ljspeech.flac", folder / "word.flac")
    paratok.Index(folder / "index").add(folder / "audio")
    return folder


def test_each_text_is_a_query_and_combines_with_a_recording(folder, run):
    result = run(
        "search", folder / "index", "--text", "telescope", "--text", "?", "--text", "harbour", "--format", "jsonl"
    )
    hits = list(map(json.loads, result.stdout.splitlines()))
    assert result.exit_code == 1 and "?: has nothing to pronounce" in result.stderr
    assert {hit["path"].split("/")[-1][:7] for hit in hits if hit["query"] == "harbour"} == {"harbour"}
    both = run(
        "search", folder / "index", folder / "word.flac", "--text", "telescope", "--combine", "--format", "jsonl"
    )
    typed = {hit["path"] for hit in hits if hit["query"] == "telescope"}
    assert {json.loads(line)["path"] for line in both.stdout.splitlines()} == typed != set()


def test_the_table_shows_possible_matches_and_says_what_top_cut_off(folder, run):
    absent = run("search", folder / "index", "--text", "xylophone")
    assert "no confident match" in absent.stderr and absent.stdout.splitlines()[2] == "  possible matches, under 0.5:"
    assert "raise --top" in run("search", folder / "index", "--text", "harbour", "--top", 1).stderr


def test_every_output_carries_the_term(folder, run, tmp_path):
    term = '=the "glass" <é>'
    (folder / "terms.csv").write_text('term,example\n"=the ""glass"" <é>",word.flac\nxylophone,\n', encoding="utf-8")
    outputs = [part for name in ("clips", "audacity", "praat", "elan") for part in (f"--{name}", tmp_path / name)]
    result = run("search", folder / "index", "--terms", folder / "terms.csv", "--format", "csv", "--top", 1, *outputs)
    hit, absent = csv.DictReader(result.stdout.splitlines())
    assert (hit["term"], absent["term"], absent["path"]) == (f"'{term}", "xylophone", "")
    name, label = hit["path"].split("/")[-1], f"{term} ({float(hit['score']):.2f})"
    start, end = float(hit["start"]), float(hit["end"])
    assert [clip.name for clip in (tmp_path / "clips").iterdir()] == [
        f"01-001-=the _glass_ _é_-{name}-{start:.2f}s.wav"
    ]
    assert (tmp_path / "audacity" / f"{name}.txt").read_text("utf-8").split("\t")[2] == f"{label}\n"
    grid = textgrid.openTextgrid(tmp_path / "praat" / f"{name}.TextGrid", includeEmptyIntervals=False)
    assert tuple(grid.getTier(term).entries[0]) == (start, end, label)
    annotations = Eaf(str(tmp_path / "elan" / f"{name}.eaf")).get_annotation_data_for_tier(term)
    assert annotations == [(round(1000 * start), round(1000 * end), label)]


def test_a_word_is_found_in_an_archive_of_nothing_else(folder, tmp_path):
    index = paratok.Index(tmp_path / "index")
    index.add(folder / "word.flac")
    assert len(index.search(folder / "word.flac")) == 1 and not index.search(Text("market"))
