import os
import shutil
import signal
import subprocess
import sys

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import optitrack as ot
from optitrack.review import Review

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH, nor named by CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        )


def signed_in(browser, url, name):
    tab = browser.new_page()
    tab.trouble = []
    tab.on("pageerror", lambda error: tab.trouble.append(error))
    tab.on(
        "request", lambda request: request.url.startswith(url.split("?")[0]) or tab.trouble.append(request)
    )
    tab.goto(url)
    tab.fill("#name", name)
    tab.keyboard.press("Enter")
    tab.wait_for_selector("h2")
    return tab


def press(tab, key, then):
    tab.keyboard.press(key)
    expect(tab.locator("#message")).to_contain_text(then)


def test_each_key_gives_its_answer(browser, plain_model, crossing, tmp_path):
    cells = crossing.assign(id=crossing.ids + 2**60)  # Too large for a JavaScript number.
    review, name = Review(plain_model(cells)), "<img src=x onerror=alert(1)>"
    review.skip(2**60 + 10, "out", name)
    first, second = review.undo(name).candidates
    with review.serve(tmp_path / "tracks.csv") as page:
        tab = signed_in(browser, page.url, name)
        tab.reload()
        tab.wait_for_selector("h2")
        expect(tab.locator("#who")).to_have_text(name)
        for key, partners in {
            "Enter": (first,),
            "2": (second,),
            "d": (first, second),
            "e": (),
            "f": None,
        }.items():
            press(tab, key, "Saved answer")
            assert review.answers.iloc[0].tolist()[1:] == [name, 2**60 + 10, "out", partners, True]
            expect(tab.locator("#progress")).to_contain_text("1 answer")
            press(tab, "u", "Undone")
        press(tab, "s", "Skipped")
        press(tab, "u", "Undone")

        review.answer(second, "in", 2**60 + 11, "bo")
        tab.click(f"[data-id='{second}'] .dot")
        press(tab, "Enter", f"contradicts answer 15 by bo: {second} comes from")
        press(tab, "i", "Saved answer")
        expect(tab.locator("#progress")).to_contain_text("2 in dispute")
        press(tab, "x", "Wrote")
        assert not tab.locator("img").count()
        assert not tab.trouble
    assert pd.read_csv(tmp_path / "tracks.csv")["id"].tolist() == cells.ids.tolist()


def test_two_annotators_see_different_questions_on_a_volume(browser, plain_model):
    review = Review(
        plain_model(ot.simulate.dividing_cells(8, 6, ndim=3, radius=4, speed=4, masks=True).cells)
    )
    with review.serve() as page:
        tabs = [signed_in(browser, page.url, name) for name in ("ada", "bo")]
        assert len({tab.inner_text("h2") for tab in tabs}) == 2
        assert (
            tabs[0].locator("figure.now image").count() == tabs[0].locator("figure.now .outline").count() == 2
        )
        assert not any(tab.trouble for tab in tabs)


def test_the_page_works_in_a_notebooks_frame(browser, plain_model, crossing, tmp_path):
    review = Review(plain_model(crossing))
    with review.serve() as page:
        (tmp_path / "notebook.html").write_text(page._repr_html_())
        tab = browser.new_page()
        tab.goto((tmp_path / "notebook.html").as_uri())
        frame = tab.frame_locator("iframe")
        frame.locator("#name").fill("ada")
        frame.locator("#name").press("Enter")
        frame.locator("[data-key='e']").click()
        expect(frame.locator("#message")).to_contain_text("Saved answer 1 by ada")
    assert review.answers["partners"].tolist() == [()]


def test_every_address_needs_the_token(plain_model, crossing):
    review = Review(plain_model(crossing))
    said = {"annotator": "ada", "id": 10, "side": "out", "partners": [20]}
    with review.serve() as page, httpx.Client(trust_env=False) as client:
        root, token = page.url.split("?")
        assert root.startswith("http://127.0.0.1:")
        for query in ("", "token=", "token=é", token[:-1]):
            assert client.get(f"{root}?{query}").status_code == 403
            assert client.post(f"{root}api/answer?{query}", json=said).status_code == 403
        for change, status in [
            ({"id": 10**30}, 400),
            ({"partners": "x"}, 400),
            ({"annotator": "a" * 10**4}, 413),
        ]:
            assert client.post(f"{root}api/answer?{token}", json=said | change).status_code == status
    assert review.answers.empty


def test_an_acknowledged_answer_survives_a_kill(plain_model, crossing, tmp_path):
    source, model, output = (tmp_path / name for name in ("cells.csv", "model.toml", "out.csv"))
    ot.write(crossing, source)
    plain_model(crossing).save(model)
    original = source.read_bytes()
    command = [sys.executable, "-m", "optitrack", "review", source, "--model", model, "-o", output]
    for id, partner, end in [(10, 21, signal.SIGKILL), (12, 23, signal.SIGTERM)]:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = next(line for line in process.stdout if line.startswith("Open ")).split()[1]
                said = {"annotator": "=ada", "id": id, "side": "out", "partners": [partner]}
                httpx.post(url.replace("?", "api/answer?"), json=said, trust_env=False).raise_for_status()
            finally:
                process.send_signal(end)
                process.communicate()
    assert process.returncode == 0
    assert pd.read_csv(output).set_index("id").loc[[21, 20, 23], "parent_id"].tolist() == [10, 11, 12]
    assert pd.read_csv(tmp_path / "out.labels.csv")["linked"].sum() == 2
    assert source.read_bytes() == original


def test_the_input_is_never_an_output(cli, crossing, tmp_path):
    ot.write(crossing, tmp_path / "tracks.csv")
    for output in (tmp_path, tmp_path / "tracks.csv"):
        assert "would overwrite the input" in cli("review", tmp_path / "tracks.csv", "-o", output).err
