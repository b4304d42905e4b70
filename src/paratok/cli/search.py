"""Commands that build and search an index."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from paratok.cli import options
from paratok.cli.console import console, report, track
from paratok.errors import AudioError, printable
from paratok.processing.clock import to_clock

if TYPE_CHECKING:
    from paratok.retrieval.index import Hit

app = typer.Typer()

IndexFolder = Annotated[Path, typer.Argument(metavar="INDEX", help="The index's folder.")]
COLUMNS = ("query", "path", "start", "end", "score")


@app.command()
def index(
    folder: IndexFolder,
    audio: options.Inputs = None,
    model: Annotated[
        str | None,
        typer.Option(help="For a new index; pint by default. An index keeps its model, and refuses another."),
    ] = None,
    dataset: options.Dataset = None,
    subset: options.Subset = None,
    split: options.Split = None,
    column: options.Column = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Add recordings to an index, making it if need be. Unchanged files are skipped. With none, repair it."""
    from paratok.inference.team import joined

    clips = options.read_inputs(audio, dataset, subset, split, column)
    from paratok.retrieval.index import Index

    with joined() as team:
        archive, counts = Index(folder, model, device, precision, team), Counter[str]()
        if not (audio or dataset or archive.exists()):
            raise typer.BadParameter("name the index first, then the recordings: paratok index INDEX AUDIO...")
        for outcome in track(archive.update(clips), "Indexing", len(clips.files()) or None if team.size == 1 else None):
            if isinstance(outcome, AudioError):
                report(outcome)
            counts["failed" if isinstance(outcome, AudioError) else outcome] += 1
        counts = sum(team.gather(counts), Counter())
    if team.leads:
        console.print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("indexed", "unchanged", "failed")))
    raise typer.Exit(bool(counts["failed"]))


@app.command()
def search(
    folder: IndexFolder,
    queries: Annotated[
        list[str], typer.Argument(metavar="QUERY...", help="Recordings, or spans of them: talk.mp3#t=12.3,12.9")
    ],
    top: Annotated[int, typer.Option(min=1, help="The most hits for each query.")] = 10,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="A calibrated threshold by default; 0 keeps every hit.")
    ] = None,
    method: Annotated[Literal["align", "jaccard"], typer.Option(help="jaccard is wav2tok 2.0's ranking.")] = "align",
    form: Annotated[Literal["table", "jsonl", "csv"], typer.Option("--format", help="How hits are printed.")] = "table",
    combine: Annotated[bool, typer.Option("--combine", help="The queries are examples of one term.")] = False,
    clips: Annotated[Path | None, typer.Option(help="A new folder, for a WAV file of each hit.")] = None,
    audacity: Annotated[Path | None, typer.Option(help="A new folder, for each recording's Audacity labels.")] = None,
    praat: Annotated[Path | None, typer.Option(help="A new folder, for each recording's TextGrid.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Find where a word or phrase is spoken, given a spoken example."""
    from paratok.processing.files import atomic_output
    from paratok.retrieval import exports
    from paratok.retrieval.index import Index

    archive = Index(folder, None, device, precision)
    terms = {" + ".join(queries): queries} if combine else {query: [query] for query in queries}
    asked = (clips, exports.save_clips), (audacity, exports.save_audacity), (praat, exports.save_praat)
    with ExitStack() as stack:
        drafts = {place: stack.enter_context(atomic_output(place)) for place in {clips, audacity, praat} if place}
        show, results = printer(form), {}
        for name, examples in terms.items():
            try:
                results[name] = archive.search(examples, top, min_score, method)
            except AudioError as error:
                report(error)
            else:
                show(name, results[name])
        recordings = dict.fromkeys(hit.recording for hits in results.values() for hit in hits)
        faults = {recording: fault for recording in recordings if (fault := recording.fault())}
        for recording, fault in faults.items():
            if drafts or recording.path.is_absolute():  # a dataset's row never has a file
                report(fault)
        playable = {name: [hit for hit in hits if hit.recording not in faults] for name, hits in results.items()}
        for place, save in asked:
            if place:
                drafts[place].mkdir(exist_ok=True)
                save(playable, drafts[place])
    raise typer.Exit(len(results) < len(terms) or bool(faults and drafts))


@app.command()
def remove(
    folder: IndexFolder, audio: Annotated[list[Path], typer.Argument(help="Files and folders, even deleted ones.")]
) -> None:
    """Take recordings out of an index. The audio itself is left alone."""
    from paratok.retrieval.index import Index

    console.print(f"{Index(folder).remove(audio)} removed")


@app.command()
def summary(
    folder: IndexFolder, files: Annotated[bool, typer.Option("--files", help="List each recording too.")] = False
) -> None:
    """Show what an index holds."""
    from paratok.retrieval.index import Index

    archive = Index(folder)
    recordings, (model, fingerprint), sizes = archive.recordings(), archive.about(), archive.sizes()
    print(f"recordings  {len(recordings)}")
    print(f"duration    {to_clock(sum(recording.duration for recording in recordings))}")
    print(f"model       {printable(model)} ({fingerprint})")
    print(f"size        {sizes['index'] / 1e6:.2f} MB, and {sizes['model'] / 1e6:.2f} MB for the model")
    for recording in recordings if files else []:
        print(f"{to_clock(recording.duration)}  {printable(recording.path)}")


def printer(form: str) -> Callable[[str, Sequence["Hit"]], None]:
    """A function that prints the hits of one query."""
    sheet = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    if form == "csv":
        print(",".join(COLUMNS))

    def show(query: str, hits: Sequence["Hit"]) -> None:
        if not hits:
            console.print(f"{printable(query)}: no good match")
        elif form == "table":
            print(f"{printable(query)}\n  score  start       end         recording")
        for hit in hits:
            numbers = round(hit.start, 3), round(hit.end, 3), round(hit.score, 4)
            if form == "jsonl":
                print(json.dumps(dict(zip(COLUMNS, (query, str(hit.path), *numbers), strict=True))))
            elif form == "csv":
                sheet.writerow([as_text(query), as_text(hit.path), *numbers])
            else:
                path = hit.path.relative_to(Path.cwd()) if hit.path.is_relative_to(Path.cwd()) else hit.path
                print(f"  {hit.score:.3f}  {to_clock(hit.start)}  {to_clock(hit.end)}  {printable(path)}")

    return show


def as_text(name: object) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    text = printable(name)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
