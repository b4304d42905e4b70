"""A first run, on the recordings that ship with the package."""

from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from paratok.cli import options
from paratok.cli.console import console
from paratok.storage.outputs import EXAMPLES

app = typer.Typer()

SAME_SENTENCE = "harbour-john.flac", "harbour-ljspeech.flac"
QUERY = "telescope-ljspeech.flac"


@app.command()
def example(model: options.Model = "pint", device: options.Device = "auto") -> None:
    """Tokenize one sentence in two voices, then find a spoken word, on bundled recordings."""
    console.print("Loading the model. Its first run downloads its encoder.")
    import csv

    import paratok

    rows = csv.DictReader((EXAMPLES / "metadata.csv").read_text(encoding="utf-8").splitlines())
    texts = {row["file_name"]: row["text"] for row in rows}
    archive = [EXAMPLES / name for name in texts if name != QUERY]
    with TemporaryDirectory() as folder:
        index = paratok.Index(Path(folder, "index"), model, device)
        index.add(archive)
        print(f'"{texts[SAME_SENTENCE[0]]}" in two voices, as tokens with repeats merged:')
        for name in SAME_SENTENCE:
            print(f"\n  {name}\n ", *index.tokenizer(EXAMPLES / name).runs.ids)
        print(f'\nThe best three matches for the spoken word "{texts[QUERY]}" in {len(archive)} recordings:\n')
        for hit in index.search(EXAMPLES / QUERY, top=3, min_score=0):
            print(f"  {hit.score:.2f}  {hit.start:.2f}-{hit.end:.2f} s  {hit.path.name:22} {texts[hit.path.name]}")
    print(f"\nThe recordings are in {EXAMPLES}")
