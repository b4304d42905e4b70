"""Commands that run the web app, and publish it."""

from pathlib import Path
from typing import Annotated

import typer

from paratok.cli import options
from paratok.cli.console import console

app = typer.Typer()


@app.command()
def demo(
    model: Annotated[
        str | None, typer.Option(help="By default, pint for tokens and pint-multilingual for search.")
    ] = None,
    baseline: Annotated[str, typer.Option(help="The model that Compare shows beside it.")] = "kmeans",
    index: Annotated[Path | None, typer.Option(help="An index to offer in Search.")] = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets in anyone who can reach this machine.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The first free one from 7860 by default.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Compare voices, see tokens and search recordings in a browser."""
    console.print("Loading the models. The first run downloads their encoders.")
    from paratok.demo.server import serving

    with serving(model, baseline, index, host, port, device, precision) as blocks:
        console.print(f"Open {blocks.local_url} in a browser. Ctrl-C stops it.")
        blocks.block_thread()


@app.command()
def publish_space(
    repository: Annotated[str, typer.Argument(metavar="REPO", help="The Space to create or update: NAME or ORG/NAME.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone use it. It is private by default.")] = False,
    folder: Annotated[Path, typer.Option(help="The spaces folder of paratok's source.")] = Path("spaces"),
) -> None:
    """Publish the demo as a Hugging Face Space, with the source of this installation."""
    from paratok.demo.publishing import publish

    console.print(f"Uploaded to {publish(folder, repository, public)}")
