"""Where each corpus keeps its files, and how one such file becomes utterances."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from paratok.corpora.corpus import Corpus
from paratok.corpora.recordings import Recordings
from paratok.corpora.schema import CorpusEntry, Interval, Problem
from paratok.corpora.splits import SplitRule
from paratok.corpora.tables import read_table
from paratok.corpora.texts import read_lines, read_text
from paratok.errors import InputError

OPENSLR = "https://www.openslr.org"
OFFICIAL_SPLITS = {"train": "train", "dev": "validation", "test": "test"}

ARCTIC_SPEAKERS = "aew ahw aup awb axb bdl clb eey fem gka jmk ksp ljm lnh rms rxr slp slt".split()
ARCTIC_ACCENTS = {"awb": "Scottish", "jmk": "Canadian", "ksp": "Indian"} | dict.fromkeys(
    ("bdl", "clb", "rms", "slt"), "American"
)
DIALECTS = {"ir": "Irish", "mi": "Midlands", "no": "Northern", "sc": "Scottish", "so": "Southern", "we": "Welsh"}
LIBRISPEECH_PARTS = "dev-clean dev-other test-clean test-other train-clean-100 train-clean-360 train-other-500".split()
LIBRILIGHT_SECONDS = 30
RAVDESS_EMOTIONS = "neutral calm happy sad angry fearful disgust surprised".split()
RAVDESS_TEXTS = {"1": "Kids are talking by the door.", "2": "Dogs are sitting by the door."}
TIMIT_REGIONS = "New England,Northern,North Midland,South Midland,Southern,New York City,Western,Army Brat".split(",")
TIMIT_PHONES = {"ax": "ah", "ax-h": "ah", "axr": "er", "dx": "d", "el": "l", "em": "m", "en": "n", "eng": "ng"}
TIMIT_PHONES |= {"hv": "hh", "ix": "ih", "nx": "n", "ux": "uw"}
TIMIT_RELEASES = {"bcl": "b", "dcl": "d jh", "gcl": "g", "kcl": "k", "pcl": "p", "tcl": "t ch"}


def arctic(path: Path, speaker: str) -> Iterator[CorpusEntry]:
    text = _prompts(path.parents[1] / "etc/txt.done.data", r'\( *(\S+) +"(.*)" *\)').get(path.stem)
    yield CorpusEntry(f"{speaker}/{path.stem}", path, speaker, text, accent=ARCTIC_ACCENTS.get(speaker))


def chains(path: Path, speaker: str, prompt: str) -> Iterator[CorpusEntry]:
    prompts = next((folder / "prompts.txt" for folder in path.parents if (folder / "prompts.txt").is_file()), None)
    if prompts is None:
        raise InputError("copy the texts from the corpus's manual into prompts.txt, each on a line after its code")
    text = _prompts(prompts, r"([fs]\d\d)[\s:,;]+(.*)").get(prompt)
    yield CorpusEntry(path.stem, path, speaker, text, accent="Irish" if speaker.startswith("ir") else None)


def dialects(path: Path, speaker: str) -> Iterator[CorpusEntry]:
    """Each archive has an index of its own. Unpacked into one folder they overwrite it, and need the full index."""
    indexes = [folder / "line_index_all.csv" for folder in path.parents[:2]] + [path.parent / "line_index.csv"]
    text = _prompts(next(filter(Path.is_file, indexes), indexes[-1]), r"[^,]*, *(\w+) *, *(.*)").get(path.stem)
    yield CorpusEntry(path.stem, path, speaker, text, accent=DIALECTS[speaker[:2]])


def esd(path: Path, speaker: str, emotion: str) -> Iterator[CorpusEntry]:
    folder = next(folder for folder in path.parents if folder.name == speaker)
    texts = _prompts(folder / f"{speaker}.txt", r"(\d+_\d+)\s*(.*?)\s*(?:Angry|Happy|Neutral|Sad|Surprise)?")
    emotion = emotion.lower().replace("surprise", "surprised")
    yield CorpusEntry(path.stem, path, speaker, texts.get(path.stem), emotion=emotion)


def librilight(path: Path, speaker: str, book: str) -> Iterator[CorpusEntry]:
    """A chapter is cut in its pauses, into the longest stretches that stay within the limit."""
    spans: list[tuple[float, float]] = []
    for start, end in json.loads(read_text(path.with_suffix(".json")))["voice_activity"]:
        if spans and end - spans[-1][0] <= LIBRILIGHT_SECONDS:
            start = spans.pop()[0]
        spans.append((start, end))
    for number, span in enumerate(spans):
        yield CorpusEntry(f"{speaker}/{book}/{path.stem}-{number:04}", path, speaker, None, span=span)


def librispeech(path: Path, part: str, speaker: str) -> Iterator[CorpusEntry]:
    for name, text in _prompts(path, r"(\S+) +(.*)").items():
        yield CorpusEntry(name, path.with_name(f"{name}.flac"), speaker, text, split=OFFICIAL_SPLITS[part])


def noise(path: Path) -> Iterator[CorpusEntry]:
    yield CorpusEntry(f"{path.parent.name}/{path.name}", path, speaker="", text="")


def ravdess(path: Path, emotion: str, statement: str, actor: str) -> Iterator[CorpusEntry]:
    yield CorpusEntry(path.stem, path, actor, RAVDESS_TEXTS[statement], emotion=RAVDESS_EMOTIONS[int(emotion) - 1])


def synspeech(path: Path) -> Iterator[CorpusEntry | Problem]:
    recordings = Recordings(path.parent, {".wav", ".flac"})
    for row in read_table(path, needed=("file", "text", "speaker")):
        if isinstance(row, Problem):
            yield row
            continue
        origin, cells = row
        try:
            audio = recordings.find(cells.get("file", ""))
        except InputError as error:
            yield Problem(f"{origin}: {error}")
            continue
        speaker, text, style = cells.get("speaker", ""), cells.get("text"), cells.get("style")
        yield CorpusEntry(recordings.name(audio), audio, speaker, text, emotion=style, origin=origin)


def tedlium(path: Path, part: str) -> Iterator[CorpusEntry]:
    audio = path.parents[1] / "sph" / f"{path.stem}.sph"
    for number, line in enumerate(read_lines(path)):
        if line.strip() and not line.startswith(";;") and "ignore_time_segment_in_scoring" not in line:
            _, _, speaker, start, end, _, *words = line.split()
            text = re.sub(r"\(\S*\)| (?=')", "", " ".join(words))  # "the(2)" is a pronunciation, "it 's" one word
            span = float(start), float(end)
            yield CorpusEntry(f"{path.stem}-{number:04}", audio, speaker, text, split=OFFICIAL_SPLITS[part], span=span)


def tedlium_splits(folder: Path, names: list[str]) -> list[str]:
    """legacy/train is made of links into data/, which some unpackers drop."""
    wanted = [*names, *["train"] * (folder.parent / "data").is_dir()]
    return [name for name in OFFICIAL_SPLITS if name in wanted] if folder.name == "legacy" else []


def timit(path: Path, part: str, region: str, speaker: str) -> Iterator[CorpusEntry]:
    text, words, phones = (
        _timit_labels(path.with_suffix(suffix if path.suffix.islower() else suffix.upper()))
        for suffix in (".txt", ".wrd", ".phn")
    )
    name, accent = f"{speaker}/{path.stem}".lower(), TIMIT_REGIONS[int(region) - 1]
    yield CorpusEntry(
        name,
        path,
        speaker.lower(),
        text[0].label,
        accent=accent,
        split=part.lower(),
        words=words,
        phones=_fold_61(phones),
    )


def vctk(path: Path, speaker: str, name: str) -> Iterator[CorpusEntry]:
    root = path.parents[2]
    accents = _prompts(root / "speaker-info.txt", r"p?(\w+) +\d+ +[FM] +(\S+).*")
    text = " ".join(read_text(root / "txt" / speaker / f"{name}.txt").split())
    yield CorpusEntry(name, path, speaker, text, accent=accents.get(speaker.removeprefix("p")))


CORPORA = {
    "arctic": Corpus(
        title="CMU ARCTIC (Kominek and Black)",
        licence="its own permissive licence",
        home="http://festvox.org/cmu_arctic/",
        example="cmu_us_slt_arctic/wav/arctic_a0001.wav",
        files=r"cmu_us_(\w+)_arctic/wav/\w+\.wav",
        read=arctic,
        archives={
            name: f"http://festvox.org/cmu_arctic/packed/cmu_us_{name}_arctic.tar.bz2" for name in ARCTIC_SPEAKERS
        },
    ),
    "chains": Corpus(
        title="CHAINS (Cummins et al.)",
        licence="the terms of University College Dublin or of the LDC",
        home="https://catalog.ldc.upenn.edu/LDC2008S09",
        example="data/solo/frf01/frf01_s01_solo.wav",
        files=r"([a-z]{3}\d\d)_([fs]\d\d)_(?:solo|fast|whsp|sync)\w*\.wav",  # not the retellings and imitations
        read=chains,
    ),
    "dialects": Corpus(
        title="English dialects of the UK and Ireland (Demirsahin et al.)",
        licence="CC BY-SA 4.0",
        home=f"{OPENSLR}/83/",
        example="irish_english_male/irm_02484_00017702741.wav",
        files=rf"((?:{'|'.join(DIALECTS)})[fm]_\d+)_\d+\.wav",
        read=dialects,
        archives={
            name: f"{OPENSLR}/resources/83/{name}.zip"
            for name in (
                f"{dialect.lower()}_english_{sex}" for dialect in DIALECTS.values() for sex in ("female", "male")
            )
            if name != "irish_english_female"
        },
    ),
    "esd": Corpus(
        title="The Emotional Speech Dataset (Zhou et al.)",
        licence="a licence for research only",
        home="https://github.com/HLTSingapore/Emotional-Speech-Data",
        example="0011/Angry/0011_000351.wav",
        files=r"(001[1-9]|0020)/(Angry|Happy|Neutral|Sad|Surprise)/(?:\w+/)?\w+\.wav",  # the English speakers
        read=esd,
    ),
    "librilight": Corpus(
        title="Libri-Light (Kahn et al.)",
        licence="the terms of LibriVox, which is in the public domain",
        home="https://github.com/facebookresearch/libri-light",
        example="small/100/sea_fairies/chapter_01.flac",
        files=r"(\d+)/([^/]+)/[^/]+\.flac",
        read=librilight,
        archives={
            name: f"https://dl.fbaipublicfiles.com/librilight/data/{name}.tar" for name in ("small", "medium", "large")
        },
        default_parts=("small",),
        rule=SplitRule("speaker"),
        transcribed=False,
    ),
    "librispeech": Corpus(
        title="LibriSpeech (Panayotov et al.)",
        licence="CC BY 4.0",
        home=f"{OPENSLR}/12/",
        example="dev-clean/84/121123/84-121123.trans.txt",
        files=r"(train|dev|test)-[^/]+/(\d+)/\d+/[\d-]+\.trans\.txt",
        read=librispeech,
        splits=lambda folder, names: [name for name in names if name in LIBRISPEECH_PARTS],
        archives={name: f"{OPENSLR}/resources/12/{name}.tar.gz" for name in LIBRISPEECH_PARTS},
    ),
    "noise": Corpus(
        title="A folder of noise",
        licence="its source's terms",
        home="any corpus of noise",
        example="rain.wav",
        files=r"(?i:[^/]+\.(?:aiff?|flac|mp3|ogg|opus|wav))",
        read=noise,
        transcribed=False,
    ),
    "ravdess": Corpus(
        title="RAVDESS (Livingstone and Russo)",
        licence="CC BY-NC-SA 4.0",
        home="https://zenodo.org/records/1188976",
        example="Actor_01/03-01-06-01-02-01-01.wav",
        files=r"03-01-0([1-8])-\d\d-0([12])-\d\d-(\d\d)\.wav",  # speech, not song
        read=ravdess,
        archives={"speech": "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip"},
        rule=SplitRule("test"),
    ),
    "synspeech": Corpus(
        title="SynSpeech (Brima et al.)",
        licence="its authors' terms",
        home="https://synspeech.github.io/",
        example="metadata.csv",
        files=r"[^/]+\.csv",
        read=synspeech,
    ),
    "tedlium": Corpus(
        title="TED-LIUM 3 (Hernandez et al.)",
        licence="CC BY-NC-ND 3.0",
        home="https://lium.univ-lemans.fr",
        example="legacy/dev/stm/AlGore_2009.stm",
        files=r"legacy/(train|dev|test)/stm/[^/]+\.stm",
        read=tedlium,
        splits=tedlium_splits,
        advice="OpenSLR no longer lists it, so ask its makers at https://lium.univ-lemans.fr for "
        "TEDLIUM_release-3.tgz, unpack that with `tar -xzf`, which keeps its links,",
    ),
    "timit": Corpus(
        title="TIMIT (Garofolo et al.)",
        licence="the LDC's licence",
        home="https://catalog.ldc.upenn.edu/LDC93S1",
        example="TRAIN/DR1/FCJF0/SA1.WAV",
        files=r"(?i:(train|test)/dr([1-8])/(\w+)/s[aix]\d+\.wav)",
        read=timit,
        splits=lambda folder, names: [name for name in names if name.lower() in ("train", "test")],
    ),
    "vctk": Corpus(
        title="CSTR VCTK (Veaux, Yamagishi and MacDonald)",
        licence="CC BY 4.0",
        home="https://datashare.ed.ac.uk/handle/10283/3443",
        example="wav48_silence_trimmed/p225/p225_001_mic1.flac",
        files=r"wav48\w*/(?!p315)(\w+)/(\w+?_\d+)(?:_mic1\.flac|\.wav)",  # p315 has no texts, and mic2 repeats mic1
        read=vctk,
        archives={"0.92": "https://datashare.ed.ac.uk/bitstream/handle/10283/3443/VCTK-Corpus-0.92.zip"},
        rule=SplitRule("speaker", validation=0.05, test=0.05),
    ),
}


@lru_cache(maxsize=4)
def _prompts(path: Path, line: str) -> dict[str, str]:
    """Name -> text, from the lines that match the pattern."""
    matches = (re.fullmatch(line, text.strip()) for text in read_lines(path))
    return {match[1]: match[2] for match in matches if match}


def _timit_labels(path: Path) -> list[Interval]:
    lines = (line.strip().split(maxsplit=2) for line in read_lines(path) if line.strip())
    return [Interval(label, int(start) / 16000, int(end) / 16000) for start, end, label in lines]


def _fold_61(labels: list[Interval]) -> list[Interval]:
    """TIMIT's 61 labels as the aligner's 39 phones. A stop is its closure and its release together."""
    phones: list[Interval] = []
    releases: list[str] = []
    for label, start, end in labels:
        if label in releases:
            start = phones.pop().start
        releases = TIMIT_RELEASES.get(label, "").split()
        if label not in ("h#", "pau", "epi", "q"):
            phones.append(Interval((releases[0] if releases else TIMIT_PHONES.get(label, label)).upper(), start, end))
    return phones
