"""Commands that write model folders."""

from pathlib import Path
from typing import Annotated

import typer

from paratok.cli.console import console
from paratok.cli.options import Public, Push
from paratok.errors import printable

app = typer.Typer()


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A bundled model's name, a model folder or a Hub id.")],
    folder: Annotated[Path, typer.Argument(help="The folder to make.")],
    onnx: Annotated[bool, typer.Option("--onnx", help="Also write model.onnx, from waveform to tokens.")] = False,
    push: Push = None,
    public: Public = False,
) -> None:
    """Write a complete model folder, which transformers loads without paratok."""
    from paratok.inference import export
    from paratok.storage import hub

    export.export(model, folder, onnx)
    console.print(f"Wrote {printable(folder)}")
    if push:
        console.print(f"Pushed to {hub.push(folder, push, 'model', public)}.")
