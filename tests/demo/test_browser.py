"""The app as a visitor meets it, in the Chromium on PATH."""

import json
import os
import re
import shutil
import time
from datetime import datetime, timedelta
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

import paratok
from paratok.demo import server, uploads

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)


class AnHourOn(datetime):
    @classmethod
    def now(cls):
        return datetime.now() + timedelta(minutes=61)


@pytest.fixture(scope="module")
def app(tiny_model, index):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", "")  # so that it is put back
        patch.setattr(uploads, "FILE_MEGABYTES", 1)
        patch.setattr(uploads, "SWEEP_SECONDS", 0.2)
        with server.serving(str(tiny_model), str(tiny_model), index.path, device="cpu", precision="float32") as app:
            yield app
    assert not Path(app.app.uploaded_file_dir).exists()


@pytest.fixture(scope="module")
def browser(app):
    with sync_playwright() as playwright:
        # One context, so that Gradio's scripts are fetched once. Each page is a session of its own.
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_context(reduced_motion="reduce")


@pytest.fixture
def visit(app, browser):
    """Opens a tab as a new visitor. No page may run a name as script, or ask another host for anything."""
    faults, pages = [], []

    def visit(tab, width=1280):
        pages.append(page := browser.new_page())
        page.set_viewport_size({"width": width, "height": 900})
        page.on("dialog", faults.append)
        page.on("request", lambda sent: sent.url.startswith((app.local_url, "blob:", "data:")) or faults.append(sent))
        page.goto(app.local_url)
        return page, *open_tab(page, tab)

    yield visit
    for page in pages:
        page.close()
    assert not faults


def open_tab(page, tab):
    page.get_by_role("tab", name=tab).click()
    inputs, result = (page.locator(f"#{tab.lower()}-{part}") for part in ("inputs", "result"))
    expect(result.locator(".card").first).to_be_visible()
    return inputs, result


def upload(inputs, result, path):
    inputs.get_by_label("Clear", exact=True).first.click()
    expect(result).to_contain_text("Record or upload")
    inputs.locator("input[type=file]").first.set_input_files(path)


def test_it_is_private_and_quiet(app):
    assert app.server_name == "127.0.0.1" and not app.analytics_enabled and not app.share
    assert os.name == "nt" or Path(app.app.uploaded_file_dir).stat().st_mode & 0o077 == 0
    with pytest.raises(HTTPError, match="400"):
        build_opener(ProxyHandler({})).open(Request(app.local_url, headers={"Host": "elsewhere.invalid"}))


@needs_chromium
def test_compare_on_a_phone(visit):
    page, inputs, result = visit("Compare", width=360)
    expect(result.locator(".agreement")).to_have_count(2)
    page.get_by_role("button", name="The same, in noise").click()
    expect(result).to_contain_text("Voice B in noise, 10 dB")
    page.get_by_role("button", name="Two sentences, one voice").click()
    expect(result).to_contain_text("market-john.flac")
    assert result.bounding_box()["y"] < inputs.bounding_box()["y"]
    for tab in "Compare", "Tokenize", "Search":
        for part in open_tab(page, tab):
            assert 0 <= part.bounding_box()["x"] <= 360 - part.bounding_box()["width"]


@needs_chromium
def test_tokenize_an_upload_bad_files_and_a_recording(visit, examples, tiny_model, tmp_path, silence):
    page, inputs, result = visit("Tokenize")
    upload(inputs, result, mine := shutil.copy(examples / "roof-john.flac", tmp_path / "my café (1).flac"))
    expect(result).to_contain_text("my café (1).flac")
    with page.expect_download() as download:
        result.get_by_text("Download frames").click()
    expected = paratok.load(tiny_model, "cpu", "float32")(mine).ids.tolist()
    assert json.loads(download.value.path().read_text())["tokens"] == expected

    (tmp_path / "notes.wav").write_text("These are not samples.")
    upload(inputs, result, tmp_path / "notes.wav")
    expect(result.get_by_role("alert")).to_have_text(re.compile("^notes.wav: not audio"))
    upload(inputs, result, silence(40))
    expect(page.get_by_text("exceed the maximum allowed size").first).to_be_visible()

    inputs.get_by_label("Record audio").click()
    inputs.get_by_role("button", name="Record", exact=True).click()
    page.wait_for_timeout(1500)
    inputs.get_by_role("button", name="Stop", exact=True).first.click()
    expect(result).to_contain_text("bit/s")


@needs_chromium
def test_mark_a_span_and_play_its_hit_in_an_index(visit, hostile):
    page, inputs, result = visit("Search")
    page.get_by_role("button", name="marked in a sentence").click()
    expect(result).to_contain_text("0.12 s to 0.62 s")
    inputs.get_by_label("Show weak matches too").check()  # a model with random weights is sure of nothing
    box = result.locator(".markable").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 2 / 2.74, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 1 / 2.74, box["y"] + 20)
    page.mouse.up()
    expect(result.locator(".card").first).to_contain_text("1.00 s to 2.00 s")
    expect(result.locator(".hit h3").first).to_have_text(hostile)
    result.locator('.lane [data-hit="1"]').click()
    expect(result.locator(".hit audio").first).to_have_js_property("ended", True)
    inputs.get_by_label("Clear", exact=True).first.click()
    expect(inputs.get_by_label("From (s)")).to_have_value("0")


@needs_chromium
def test_uploads_are_searched_by_their_visitor_alone_then_deleted(app, visit, examples, tmp_path, monkeypatch):
    page, inputs, result = visit("Search")
    inputs.get_by_label("My files").check()
    expect(result).to_contain_text("Upload the recordings")
    inputs.get_by_label("Show weak matches too").check()
    (tmp_path / "empty.wav").touch()
    secret = shutil.copy(examples / "telescope-ljspeech.flac", tmp_path / "secret.flac")
    inputs.locator("input[type=file][multiple]").set_input_files([secret, tmp_path / "empty.wav"])
    expect(result.locator(".hit").first).to_contain_text("secret.flac")
    expect(result.get_by_role("alert")).to_contain_text("empty.wav")

    other, their_inputs, their_result = visit("Search")
    their_inputs.get_by_label("My files").check()
    expect(their_result).to_contain_text("Upload the recordings")
    assert "secret" not in other.content()

    (stored,) = Path(app.app.uploaded_file_dir).rglob("secret.flac")
    monkeypatch.setattr("gradio.route_utils.datetime", AnHourOn)
    monkeypatch.setattr(server, "datetime", AnHourOn)
    deadline = time.monotonic() + 30
    while stored.exists() or app.state_holder.session_data:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    monkeypatch.undo()
    inputs.get_by_label("Show weak matches too").uncheck()
    expect(result).to_contain_text("secret.flac: uploads are deleted")
    page.get_by_role("button", name="marked in a sentence").click()
    expect(result).to_contain_text("0.12 s to 0.62 s")
