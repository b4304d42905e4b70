"""The three tabs. Each opens on an example's result, and answers as soon as an input changes."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import gradio as gr

from paratok.demo import uploads
from paratok.demo.archives import TokenizedUploads
from paratok.demo.results import EXAMPLES, Tabs, render
from paratok.retrieval.queries.encoding import LONGEST_QUERY

PAGE = Path(__file__).with_name("page")
JOHN, LINDA, MARKET, WINTER, WORD = (
    str(EXAMPLES / f"{name}.flac")
    for name in ("harbour-john", "harbour-ljspeech", "market-john", "winter-ljspeech", "telescope-ljspeech")
)
NOISES: list[Any] = [("None", "none"), 20, 10, 0]
QUIETLY: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}


def build(results: Tabs) -> gr.Blocks:
    keep = uploads.SWEEP_SECONDS, 60 * uploads.KEPT_MINUTES
    with gr.Blocks(title="paratok", analytics_enabled=False, delete_cache=keep) as blocks:
        gr.HTML(render("header"), apply_default_css=False)
        with gr.Tab("Compare"):
            compare_tab(results)
        with gr.Tab("Tokenize"):
            tokenize_tab(results)
        with gr.Tab("Search"):
            search_tab(results)
        gr.HTML(render("footer", uploads=uploads, longest_query=LONGEST_QUERY), apply_default_css=False)
    return blocks.queue(max_size=50, api_open=False)


def compare_tab(results: Tabs) -> None:
    examples: dict[str, list[Any]] = {
        "One sentence, two voices": [JOHN, LINDA, "none"],
        "The same, in noise": [JOHN, LINDA, 10],
        "Two sentences, one voice": [JOHN, MARKET, "none"],
    }
    first, second = recorder("Voice A", JOHN), recorder("Voice B", LINDA)
    noise = gr.Radio(NOISES, value="none", label="Noise on voice B (SNR, dB)", render=False)
    panel("compare", results.compare, [first, second, noise], examples)


def tokenize_tab(results: Tabs) -> None:
    examples = {"The harbour": [JOHN], "The garden gate": [WINTER], "One word": [WORD]}
    panel("tokenize", results.tokenize, [recorder("Speech", JOHN)], examples)


def search_tab(results: Tabs) -> None:
    examples = {
        "“telescope”, said alone": [WORD, 0, 0],
        "“captain”, marked in a sentence": [JOHN, 0.12, 0.62],
    }
    sources = [("Examples", "examples"), ("My files", "uploads")] + [("The index", "index")] * bool(results.index)
    query = recorder("Query", WORD)
    start, end = (
        gr.Number(0, label=label, step=0.1, min_width=90, render=False) for label in ("From (s)", "To (0 = the end)")
    )
    source = gr.Radio(sources, value="index" if results.index else "examples", label="Search in", render=False)
    files = gr.File(label="Recordings", file_count="multiple", height=170, visible=False, render=False)
    weak = gr.Checkbox(label="Show weak matches too", render=False)
    held = gr.State(TokenizedUploads(), render=False)
    result = panel("search", results.search, [query, [start, end], source, files, weak, held], examples)

    source.change(lambda chosen: gr.File(visible=chosen == "uploads"), source, files, **QUIETLY)
    query.input(lambda: (0, 0), None, [start, end], **QUIETLY)
    result.mark(marked_span, None, [start, end], **QUIETLY)


def marked_span(event: gr.EventData) -> tuple[float, float]:
    return event.start, event.end


def recorder(label: str, example: str) -> gr.Audio:
    """It hands over the file as it came: Gradio's own decoding needs FFmpeg, and has no limit on length."""
    look = gr.WaveformOptions(waveform_color="#a5b4fc", waveform_progress_color="#4f46e5")
    return gr.Audio(example, type="filepath", label=label, buttons=[], waveform_options=look, render=False)


def panel(name: str, answer: Callable[..., str], rows: list[Any], examples: dict[str, list[Any]]) -> gr.HTML:
    """Examples on top, the inputs on the left (those in a list share a row), and their result on the right."""
    rows = [row if isinstance(row, list) else [row] for row in rows]
    inputs = [control for row in rows for control in row]
    with gr.Row(elem_classes="examples"):
        buttons = [gr.Button(label, size="sm", scale=0, min_width=0) for label in examples]
    with gr.Row(elem_classes="sides"):
        with gr.Column(scale=1, min_width=300, elem_id=f"{name}-inputs"):
            for row in rows:
                with gr.Row() if len(row) > 1 else nullcontext():
                    for control in row:
                        control.render()
        with gr.Column(scale=3, min_width=300):
            opening = answer(*(_value(control) for control in inputs))
            script = (PAGE / "result.js").read_text(encoding="utf-8")
            result = gr.HTML(opening, js_on_load=script, apply_default_css=False, elem_id=f"{name}-result")
    for button, values in zip(buttons, examples.values(), strict=True):
        chosen = dict(zip(inputs, values, strict=False))
        button.click(chosen.copy, None, list(chosen), **QUIETLY)
    changes = [control.change for control in inputs if not isinstance(control, gr.State)]
    # One queue for all tabs: the models take every core.
    gr.on(
        changes, answer, inputs, result, trigger_mode="always_last", concurrency_id="models", api_visibility="private"
    )
    return result


def _value(control: Any) -> Any:
    return control.value["path"] if isinstance(control, gr.Audio) else control.value
