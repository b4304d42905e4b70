import ast
import functools
import importlib
import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import pytest

from paratok.cli import prepare as command
from paratok.corpora.builder import ParallelSpeech
from paratok.corpora.layouts import CORPORA
from paratok.corpora.script import loading_script
from paratok.processing.audio import read_audio

TIMIT = {
    "WAV": 1,
    "WAV.wav": 1,
    "TXT": "0 16000 Chat a bit.\n",
    "WRD": "1600 8000 chat\n8000 9600 a\n9600 14400 bit\n",
    "PHN": "0 1600 h#\n1600 3200 tcl\n3200 4800 ch\n4800 6400 ae\n6400 8000 dx\n8000 9600 ax\n9600 10400 bcl\n"
    "10400 11200 b\n11200 12800 ix\n12800 14400 tcl\n14400 16000 h#\n",
}
VAD = json.dumps({"voice_activity": [[0.5, 2], [3, 4], [29, 31]]})

# Each corpus in miniature, with files that must be passed over; then its first row's id and labels, and the row count.
MINIATURES = {
    "arctic": (
        {
            "cmu_us_awb_arctic/wav/arctic_a0001.wav": 1,
            "cmu_us_awb_arctic/orig/arctic_a0001.wav": 1,
            "cmu_us_awb_arctic/etc/txt.done.data": '( arctic_a0001 "Well, hello." )\n( arctic_a0002 "Unread." )\n',
        },
        {"id": "awb/arctic_a0001", "speaker": "awb", "text": "Well, hello.", "accent": "Scottish"},
        1,
    ),
    "chains": (
        {
            "data/whsp/irf01/irf01_s01_whsp.wav": 1,
            "data/sync/frm02/frm02_s01_sync_frm01.wav": 1,
            "data/retell/irf01/irf01_f01_retell.wav": 1,
            "prompts.txt": "s01\tWho wins?\n",
        },
        {"id": "irf01_s01_whsp", "speaker": "irf01", "text": "Who wins?", "accent": "Irish"},
        2,
    ),
    "dialects": (
        {"welsh/wef_01234_0099.wav": 1, "welsh/line_index.csv": "EN0001, wef_01234_0099, Yes, please\n"},
        {"id": "wef_01234_0099", "speaker": "wef_01234", "text": "Yes, please", "accent": "Welsh"},
        1,
    ),
    "esd": (
        {
            "0001/Sad/0001_000001.wav": 1,
            "0012/Sad/0012_000001.wav": 1,
            "0012/Surprise/train/0012_001401.wav": 1,
            "0012/0012.txt": "0012_000001\tSo.\tSad\r\n\r\n0012_001401\tSo Sad! Surprise\r\n".encode("utf-16"),
        },
        {"id": "0012_001401", "speaker": "0012", "text": "So Sad!", "emotion": "surprised"},
        2,
    ),
    "librilight": (
        {
            f"small/{speaker}/book/ch.{kind}": 31 if kind == "flac" else VAD
            for speaker in "123"
            for kind in ("flac", "json")
        },
        {"id": "1/book/ch-0000", "speaker": "1", "text": "", "group": "#1/book/ch-0000", "duration": 3.5},
        6,
    ),
    "librispeech": (
        {
            "LibriSpeech/dev-other/8/12/8-12-0000.flac": 1,
            "LibriSpeech/dev-other/8/12/8-12.trans.txt": "8-12-0000 GO ON\n",
        },
        {"id": "8-12-0000", "speaker": "8", "text": "GO ON", "split": "validation"},
        1,
    ),
    "ravdess": (
        {"Actor_12/03-01-06-01-02-01-12.wav": 1, "Actor_12/03-02-06-01-02-01-12.wav": 1},
        {
            "id": "03-01-06-01-02-01-12",
            "speaker": "12",
            "group": "dogs are sitting by the door",
            "emotion": "fearful",
            "split": "test",
        },
        1,
    ),
    "synspeech": (
        {"19/sad/19_0.wav": 1, "metadata.csv": "filename,speaker_id,style,text\n19_0.wav,19,sad,Hello.\n"},
        {"id": "19/sad/19_0.wav", "speaker": "19", "text": "Hello.", "emotion": "sad"},
        1,
    ),
    "tedlium": (
        {
            "legacy/test/sph/Ann_2009.sph": 3,
            "legacy/test/stm/Ann_2009.stm": "Ann_2009 1 gap 0 1 <o,,unknown> ignore_time_segment_in_scoring\n"
            "Ann_2009 1 Ann 1 2.5 <o,f0,female> <sil> it 's {NOISE} the(2) end (Ann_2009-1-2.5)\n",
        },
        {"id": "Ann_2009-0001", "speaker": "Ann", "group": "it's the end", "duration": 1.5, "split": "test"},
        1,
    ),
    "timit": (
        {f"TEST/DR6/FAKE0/SX1.{suffix}": content for suffix, content in TIMIT.items()},
        {"id": "fake0/sx1", "speaker": "fake0", "text": "Chat a bit.", "accent": "New York City", "split": "test"},
        1,
    ),
    "vctk": (
        {
            f"wav48_silence_trimmed/{name}/{name}_001_mic{mic}.flac": 1
            for name in ("p225", "p226", "p315", "s5")
            for mic in "12"
        }
        | {f"txt/{name}/{name}_001.txt": "Please call.\n" for name in ("p225", "p226", "s5")}
        | {"speaker-info.txt": "ID  AGE  GENDER  ACCENTS  REGION\np225  23  F    English    Southern  England\n"},
        {"id": "p225_001", "speaker": "p225", "text": "Please call.", "accent": "English"},
        3,
    ),
}


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """The loading script as a module. `datasets` swaps `Path` and `os` in it, unlike in the package's layouts."""
    folder = tmp_path_factory.mktemp("script")
    (folder / "parallel_speech.py").write_text(loading_script(), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("parallel_speech")


def built(name, builder_class=ParallelSpeech, **config):
    builder = builder_class(config_name=name, **config)
    builder.download_and_prepare()
    return {row["id"]: row | {"split": split} for split, rows in builder.as_dataset().items() for row in rows}


def test_every_corpus_is_described_and_tested():
    assert sorted(MINIATURES) == command.CORPORA == sorted(CORPORA.keys() - {"noise"})


@pytest.mark.parametrize("name", MINIATURES)
def test_the_command_and_the_script_read_the_layout_alike(make, prepare, script, name):
    files, expected, count = MINIATURES[name]
    folder = make(files)
    result, others = prepare(name, folder), built(name, script.ParallelSpeech, data_dir=str(folder))
    assert (result.exit_code, len(result.rows)) == (0, count)
    assert result.rows[expected["id"]].items() >= (expected | {"corpus": name}).items()
    assert others.keys() == result.rows.keys()
    for row in result.rows.values():
        other = others[row["id"]]
        assert read_audio(other.pop("audio")) == pytest.approx(read_audio(row.pop("audio")), abs=1e-4)
        assert other == row


def test_noise(make, prepare):
    folder = make({"rain/a.wav": 1, "wind/a.wav": 1, "notes.txt": "no audio"})
    for rows in (prepare("noise", folder).rows, built("noise", data_dir=str(folder))):
        assert {name: row["group"] for name, row in rows.items()} == {"rain/a.wav": "", "wind/a.wav": ""}


def test_timit_phones_become_the_aligners(make, prepare):
    (row,) = prepare("timit", make(MINIATURES["timit"][0])).rows.values()
    starts = {"CH": 0.1, "AE": 0.3, "D": 0.4, "AH": 0.5, "B": 0.6, "IH": 0.7, "T": 0.8}
    assert [(phone["phone"], phone["start"]) for phone in row["phones"]] == list(starts.items())


def test_a_broken_file_loses_only_itself(make, prepare):
    files = {"legacy/dev/stm/Bob.stm": "too short\n", "legacy/train/stm/Cy.stm": "Cy 1 Cy 0 1 <NA> no audio\n"}
    folder = make(MINIATURES["tedlium"][0] | files)
    result = prepare("tedlium", folder)
    assert (result.exit_code, list(result.rows)) == (1, ["Ann_2009-0001"])
    assert "Bob.stm" in result.stderr and "Cy.sph" in result.stderr
    assert "every row of the train split was left out" in result.stderr
    with pytest.raises(Exception) as stopped:
        built("tedlium", data_dir=str(folder))
    assert "the train split came out empty" in str(stopped.value.__cause__)


@pytest.mark.parametrize(
    ("name", "remains", "split"),
    [
        ("tedlium", "data/stm/Cy.stm", "legacy/train"),
        ("tedlium", "legacy/train/README", "legacy/train"),
        ("librispeech", "LibriSpeech/test-clean/README", "test-clean"),
    ],
)
def test_a_split_that_was_lost_in_unpacking_is_an_error(make, prepare, name, remains, split):
    result = prepare(name, make(MINIATURES[name][0] | {remains: ""}))
    assert result.exit_code == 1 and f"{split}: this split is missing" in result.stderr and not result.output.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["timit"], "get it from https://catalog.ldc.upenn.edu/LDC93S1"),
        (["tedlium"], "OpenSLR no longer lists it"),
        (["vctk", "."], "found no file like wav48_silence_trimmed/"),
        (["libri-speech", "."], "choose from librispeech"),
        (["arctic", "--part", "nobody"], "has no part 'nobody'"),
        (["folder", "missing"], "missing: no such file or folder"),
        (["folder", "."], "use `paratok prepare noise`"),
    ],
)
def test_mistakes_are_explained(make, prepare, monkeypatch, arguments, message):
    monkeypatch.chdir(make({"a.wav": 1}))
    result = prepare(*arguments)
    assert result.exit_code == 1 and message in result.stderr and not result.output.exists()


def test_an_open_corpus_is_downloaded(make, prepare, monkeypatch, tmp_path):
    shutil.make_archive(tmp_path / "site/awb", "bztar", make(MINIATURES["arctic"][0]))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        archives = {name: f"http://127.0.0.1:{site.server_port}/{name}.tar.bz2" for name in ("awb", "gone")}
        monkeypatch.setitem(CORPORA, "arctic", replace(CORPORA["arctic"], archives=archives))
        found = [list(prepare("arctic", "--part", "awb").rows), list(built("arctic", parts=["awb"]))]
        failed = prepare("arctic")
        site.shutdown()
    assert found == [["awb/arctic_a0001"]] * 2
    assert "download failed" in failed.stderr


def test_a_download_has_no_time_limit_but_a_stall_is_named(prepare, monkeypatch):
    timeouts = []

    def stalled(session, *arguments, **options):
        timeouts.append(session.timeout)
        raise TimeoutError

    monkeypatch.setattr(aiohttp.ClientSession, "_request", stalled)
    monkeypatch.setitem(CORPORA, "arctic", replace(CORPORA["arctic"], archives={"a": "http://127.0.0.1:9/a.tar"}))
    assert "download failed (the server stopped answering)" in prepare("arctic").stderr
    assert timeouts and all(timeout.total is None and timeout.sock_read for timeout in timeouts)


def test_the_published_script_runs_without_paratok(make, prepare, tmp_path):
    folder = make(MINIATURES["timit"][0])
    script = prepare("timit", folder).output / "script"
    program = (
        "import sys; sys.modules['paratok'] = None\n"
        "from parallel_speech import ParallelSpeech\n"
        "builder = ParallelSpeech(config_name='timit', data_dir=sys.argv[1], cache_dir=sys.argv[2])\n"
        "builder.download_and_prepare(); print(builder.as_dataset('test')[0]['group'])"
    )
    output = subprocess.check_output([sys.executable, "-c", program, folder, tmp_path / "other"], cwd=script, text=True)
    assert output == "chat a bit\n"


def test_the_modules_of_the_script_do_not_shadow_each_other():
    body = ast.parse(loading_script()).body
    names = [node.name for node in body if hasattr(node, "name")]
    names += [node.targets[0].id for node in body if isinstance(node, ast.Assign)]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(("name", "count"), [("librispeech", 12), ("arctic", 8)])
def test_real_files(speech, prepare, name, count):
    rows = prepare(name, speech / "native", align="auto").rows.values()
    assert len(rows) == count
    assert all(" ".join(word["word"] for word in row["words"]) == row["group"] for row in rows)
