"""Commands that measure models, and that fit what they are measured against."""

import copy
from pathlib import Path
from typing import Annotated, Literal

import typer

from paratok.cli import options
from paratok.cli.console import console, report, track

app = typer.Typer()
bpe = typer.Typer(help="Shorten token sequences with byte-pair encoding.", no_args_is_help=True)
app.add_typer(bpe, name="bpe")

NAMING_EXCERPTS = 60  # on which k-means codes are matched with phones
NewFolder = Annotated[Path, typer.Option("--output", "-o", help="A folder that does not exist yet.")]
TokenFile = Annotated[Path, typer.Argument(help="JSON Lines or Parquet from `paratok tokenize`.")]


@app.command()
def evaluate(
    models: Annotated[list[str], typer.Argument(help="Bundled models' names, model folders or Hub ids.")],
    data: Annotated[list[Path], typer.Option(help="A corpus, prepared or not, or a folder of them. Repeatable.")],
    output: NewFolder,
    split: Annotated[
        Literal["train", "validation", "test", "all"] | None,
        typer.Option(help="Of prepared datasets. By default validation and test, where there are any."),
    ] = None,
    seen: Annotated[
        list[Path] | None, typer.Option(help="The models' training speech, which tells seen words from unseen.")
    ] = None,
    utterances: Annotated[int, typer.Option(min=2, help="How much of the running speech to use.")] = 1000,
    full: Annotated[
        bool, typer.Option("--full", help="Search all of the running speech, and train the recogniser and LM on it.")
    ] = False,
    baselines: Annotated[bool, typer.Option(help="Also search by MFCC with DTW, and by transcribing.")] = True,
    transcriber: Annotated[str, typer.Option(help="That baseline's CTC recogniser.")] = "facebook/wav2vec2-base-960h",
    probes: Annotated[bool, typer.Option("--probes", help="Train the TDNN probes and the BLSTM recogniser.")] = False,
    language_model: Annotated[
        Literal["tiny", "small", "paper"] | None, typer.Option(help="Train a decoder of 0.4M, 11M or 85M parameters.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="For the probes, the recogniser and the language model.")] = 10,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Compare models on content, invariance, compression and search. Writes results.json and report.html."""
    from paratok.storage.outputs import atomic_output

    with atomic_output(output) as draft:
        from paratok.evaluation.baselines import Transcriber
        from paratok.evaluation.comparison import Plan, compare
        from paratok.evaluation.data.benchmark import Benchmark
        from paratok.evaluation.data.corpora import load_corpora, training_words
        from paratok.evaluation.probes.networks import Schedule
        from paratok.evaluation.report.page import print_results, write_report
        from paratok.inference.precision import choose_device
        from paratok.inference.tokenizer import load

        tokenizers = {name: load(name, device, precision) for name in models}
        corpora = load_corpora(data, split)
        for problem in corpora.problems:
            report(problem)
        benchmark = Benchmark(corpora, utterances, full, training_words(seen) if seen else None)
        recogniser = Transcriber(transcriber, device, precision) if baselines and benchmark.queries else None
        plan = Plan(baselines, recogniser, probes, language_model, Schedule(epochs, str(choose_device(device))))
        results = compare(tokenizers, benchmark, plan, track)
        write_report(results, draft)
    print_results(results)
    console.print(f"Wrote {output / 'report.html'} and {output / 'results.json'}")
    raise typer.Exit(int(bool(corpora.problems)))


@app.command()
def kmeans(
    audio: options.Audio,
    output: NewFolder,
    encoder: Annotated[
        str, typer.Option(help="A HuBERT, WavLM or wav2vec 2.0 folder or Hub id, or a paratok model.")
    ] = "facebook/wav2vec2-base-960h",
    layer: Annotated[int | None, typer.Option(help="Counted from 1. By default, three quarters of the way up.")] = None,
    revision: Annotated[str | None, typer.Option(help="The encoder's revision on the Hub.")] = None,
    codes: Annotated[int, typer.Option(min=2, max=16384)] = 200,
    minutes: Annotated[float, typer.Option(min=0, max=6000, help="Of audio to draw; an hour takes 0.6 GB.")] = 60,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    small: Annotated[bool, typer.Option("--small", help="Leave out the weights that the encoder has.")] = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Fit a k-means tokenizer on an encoder's layer. Every command takes the result as its model."""
    from paratok.processing.folders import find_audio
    from paratok.storage.outputs import atomic_output

    paths, problems = find_audio(audio), []

    def skip(error: Exception) -> None:
        problems.append(error)
        report(error)

    with atomic_output(output) as draft:
        from paratok.clustering.kmeans import (
            draw_excerpts,
            fit_head,
            name_codes,
            open_encoder,
            read_excerpts,
            sample_frames,
        )
        from paratok.inference.checkpoints import quietly, save_small
        from paratok.inference.tokenizer import Tokenizer, load

        tokenizer = Tokenizer(open_encoder(encoder, layer, revision), device, precision)
        excerpts = draw_excerpts(paths, 60 * minutes, seed, skip)
        sample = sample_frames(tokenizer, read_excerpts(track(excerpts, "Encoding"), skip))
        model = open_encoder(encoder, layer, revision)  # again, since the tokenizer converted its weights
        fit_head(model, sample, codes, seed)
        tokenizer.model.head = copy.deepcopy(model.head).to(tokenizer.model.device, tokenizer.model.dtype)
        tokenizer.config.update({"codebook_size": codes, "code_states": None})  # the old states' order no longer holds
        speech = read_excerpts(excerpts[:NAMING_EXCERPTS], lambda error: None)
        model.config.code_phones = name_codes(tokenizer, load("wav2tok2", device), speech)
        with quietly():
            if small:
                save_small(model, draft)
            else:
                model.save_pretrained(draft)
    console.print(f"Wrote {output}: {codes} codes from {len(sample.features) / tokenizer.frame_rate / 60:.1f} minutes")
    raise typer.Exit(int(bool(problems)))


@bpe.command()
def train(
    tokens: TokenFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new JSON file.")],
    model: Annotated[str, typer.Option(help="The model that made the tokens.")] = "pint",
    merges: Annotated[int, typer.Option(min=1, max=1_000_000, help="Pieces to learn, besides the codes.")] = 2000,
) -> None:
    """Learn pieces from a file of tokens."""
    from paratok.inference.checkpoints import fingerprint, load_model
    from paratok.processing.bpe import TokenBPE, read_tokens
    from paratok.storage.outputs import atomic_output

    with atomic_output(output) as draft:
        maker = load_model(model)
        identity = fingerprint(maker)
        sequences = (record["tokens"] for record in read_tokens(tokens, identity))
        pieces = TokenBPE.train(sequences, maker.config.codebook_size, merges, identity)
        pieces.save(draft)
    console.print(f"Wrote {output}: {len(pieces)} pieces")


@bpe.command()
def apply(
    pieces: Annotated[Path, typer.Argument(help="A file from `paratok bpe train`.")],
    tokens: TokenFile,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, in place of standard output.")] = None,
) -> None:
    """Write each recording's pieces as a JSON line, with `pieces` in place of `tokens`."""
    from paratok.jobs.writers import jsonl_writer
    from paratok.processing.bpe import TokenBPE, read_tokens
    from paratok.storage.outputs import Outputs

    coder = TokenBPE.load(pieces)
    with Outputs([pieces, tokens]) as outputs, jsonl_writer(outputs, output) as write:
        for record in read_tokens(tokens, coder.fingerprint):
            encoded = coder.encode(record.pop("tokens")).tolist()
            write({**record, "pieces": encoded})
