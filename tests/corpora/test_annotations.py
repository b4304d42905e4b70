import pytest
from pympi import Eaf

from paratok.corpora.folder import read_folder
from paratok.corpora.schema import Problem

ANN, BOB = [(0.1, 0.9, "Good day"), (2, 2.5, "Bye")], [(1, 1.8, "Hello")]
TURNS = [("ann", "Good day", (0.1, 0.9)), ("bob", "Hello", (1, 1.8)), ("ann", "Bye", (2, 2.5))]
ALIGNED = {
    "ann - words": [(0.1, 0.5, "Good"), (0.5, 0.9, "day"), (0.9, 2, "sil"), (2, 2.5, "Bye")],
    "ann - phones": [(0.1, 0.5, "G"), (0.5, 0.9, "D"), (2, 2.5, "B")],
    "bob - words": [(1, 1.8, "Hello")],
    "bob - phones": [(1, 1.8, "HH")],
}
SRT = "1\n00:00:00,100 --> 00:00:00,900\n<i>Good</i>\nday\n\n2\n00:00:01,000 --> 00:00:01,800\n[music]\n"
VTT = """WEBVTT

NOTE not speech

first
00:00.100 --> 00:00.900 align:start
<v ann>Good day

00:01.000 --> 00:01.800
<v.loud bob>Hello</v>

00:00:02.000 --> 00:00:02.500
<v ann>Bye
"""


def grid(tiers, long=False):
    """A TextGrid of 3 s, without a final line end."""
    lines = [("xmin", 0), ("xmax", 3), "tiers? <exists>" if long else "<exists>", ("size", len(tiers)), ["item []:"]]
    for name, intervals in tiers.items():
        lines += [["item [1]:"], ("class", '"IntervalTier"'), ("name", f'"{name}"'), ("xmin", 0), ("xmax", 3)]
        lines += [("intervals: size", len(intervals))]
        for start, end, text in intervals:
            lines += [["intervals [1]:"], ("xmin", start), ("xmax", end), ("text", f'"{text}"')]
    forms = {str: lambda x: [x], list: lambda x: x * long, tuple: lambda x: [f"{x[0]} = " * long + str(x[1])]}
    body = [text for line in lines for text in forms[type(line)](line)]
    return "\n".join(['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *body])


def listed(folder, *tiers):
    rows = read_folder(folder, tiers)
    return [row.message if isinstance(row, Problem) else (row.speaker, row.text, row.span) for row in rows]


@pytest.mark.filterwarnings("ignore:passed over")
@pytest.mark.parametrize(
    "files",
    [
        {"a.TextGrid": grid({"ann": ANN, "bob": BOB, "notes": [(0, 3, "windy")]})},
        {"a.textgrid": grid({"ann": ANN, "bob": [*BOB, (2, 3, "<noise>")]}, long=True).encode("utf-16")},
        {"a.TextGrid": grid({"tx@ann": ANN, "ft@ann": ANN, "tx@bob": BOB})},
        {"a.TextGrid": grid(ALIGNED), "a.lab": "good day hello bye"},
        {"a.TextGrid": grid({name.replace(" - ", "_"): tier for name, tier in ALIGNED.items()})},
        {"a.vtt": VTT, "speakers.csv": "name,age\nann,30"},
        {"a.en-GB.vtt": VTT.replace("\n", "\r\n").encode("utf-8-sig"), "a.mp4": ""},
    ],
)
def test_each_turn_is_an_utterance(make, files):
    assert listed(make({"a.wav": ""} | files)) == TURNS


@pytest.mark.parametrize(
    "files",
    [
        {"a.srt": SRT},
        {"a.srt": SRT.replace(",100", ",1").replace(",900", ",90").replace("day", "d&#97;y") + "\x1a"},
        {"a.wav.TextGrid": grid({"sentences": ANN[:1]})},
    ],
)
def test_without_named_speakers_the_folder_speaks(make, files):
    assert listed(make({"a.wav": ""} | files, "zoe")) == [("zoe", "Good day", (0.1, 0.9))]


def test_a_plain_transcript_comes_before_subtitles(make):
    assert listed(make({"a.wav": "", "a.srt": SRT, "a.txt": "Corrected"})) == [("corpus", "Corrected", None)]


def test_captions_that_roll_up_say_each_line_once(make):
    cues = ["00:00.000 --> 00:01.000\none", "00:01.000 --> 00:01.010\none", "00:01.010 --> 00:02.000\none\ntwo"]
    folder = make({"a.wav": "", "a.vtt": "\n\n".join(["WEBVTT", *cues])})
    assert [text for _, text, _ in listed(folder)] == ["one", "two"]


@pytest.mark.parametrize("beside", [{}, {"a.TextGrid": grid({"ann": ANN, "bob": BOB})}])
def test_the_aligners_output_for_two_speakers(make, prepare, beside):
    aligned = make({"a.TextGrid": grid(ALIGNED, long=True)}, "aligned")
    result = prepare("folder", make({"a.wav": 3} | beside), "--textgrids", aligned, "--split", "train")
    rows = [(row["speaker"], row["group"], [tuple(p.values()) for p in row["phones"]]) for row in result.rows.values()]
    assert result.exit_code == 0 and rows == [
        ("ann", "good day", [("G", 0, 0.4), ("D", 0.4, 0.8)]),
        ("bob", "hello", [("HH", 0, 0.8)]),
        ("ann", "bye", [("B", 0, 0.5)]),
    ]


@pytest.mark.parametrize("long", [False, True])
def test_exponents_are_times_and_unk_is_no_word(make, prepare, long):
    words = [("6.25e-05", 1, "one"), (1, 2, "<unk>"), (2, 2.5, "[laughter]"), (2.5, "3E0", "two")]
    (row,) = prepare("folder", make({"a.wav": 3, "a.TextGrid": grid({"words": words}, long)})).rows.values()
    assert (row["id"], row["text"]) == ("a.wav", "one two")
    assert [tuple(word.values()) for word in row["words"]] == [("one", pytest.approx(6.25e-05), 1), ("two", 2.5, 3)]


def test_a_translation_is_not_a_second_speaker(make):
    folder = make({"a.wav": "", "a.TextGrid": grid({"Mboshi": ANN, "French": [(a, b, "oui") for a, b, _ in ANN]})})
    (problem,) = listed(folder)
    assert "'Mboshi' and 'French'" in problem and "--tier" in problem
    assert [text for _, text, _ in listed(folder, "mbo*")] == ["Good day", "Bye"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.TextGrid": grid({"default": ANN, "bob": BOB})}, "the tier 'bob' was not read"),
        ({"a.TextGrid": grid({"text": ANN, "transcript": ANN})}, "could both hold the utterances"),
        ({"a.TextGrid": grid({"phones": ANN})}, "no tier of speech among 'phones'"),
        ({"a.vtt": VTT.replace("<v ann>Bye", "Bye")}, "at 2 s: has no speaker"),
        ({"a.vtt": VTT.replace("Bye", "Bye <v bob>Bye")}, "several voices"),
        ({"a.srt": SRT.replace("00:00:01,000", "soon")}, "times that cannot be read"),
        ({"a.en.srt": SRT, "a.fr.srt": SRT}, "could be a.en.srt or a.fr.srt"),
        ({"a.srt": SRT.replace("01,000 -->", "01,000 ->")}, "times that cannot be read"),
        ({"a.txt": "1.000000\t1.500000\thello\n"}, "holds timed labels"),
        ({"a.srt": "junk"}, "cannot be read as SRT"),
        ({"a.eaf": "junk"}, "cannot be read as an ELAN file"),
    ],
)
def test_what_is_doubtful_is_named(make, files, cause):
    assert any(cause in row for row in listed(make({"a.wav": ""} | files)) if isinstance(row, str))


@pytest.mark.parametrize("toolbox", [False, True])
def test_elan(make, toolbox):
    """The text is on independent tiers, or under a tier of references. The media's offset moves every time."""
    document, folder = Eaf(), make({"a.wav": ""})
    document.add_linked_file("file:///C:/My%20tapes/a.wav", time_origin=100)
    document.add_linguistic_type("child", "Symbolic_Association", timealignable=False)
    for code, speaker, turns in (("A", "ann", ANN), ("B", "bob", BOB)):
        root, child = (f"ref@{code}", f"tx@{code}") if toolbox else (code, f"French {code}")
        document.add_tier(root, part=speaker)
        document.add_tier(child, "child", parent=root)
        for start, end, text in turns:
            start, end = round(1000 * start) - 100, round(1000 * end) - 100
            document.add_annotation(root, start, end, "tape.001" if toolbox else text)
            document.add_ref_annotation(child, root, start + 1, text if toolbox else "bonjour")
    document.to_file(str(folder / ("a.eaf" if toolbox else "session one.eaf")))
    assert listed(folder) == TURNS
