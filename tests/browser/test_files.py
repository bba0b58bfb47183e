"""Bringing files to the page."""

import json

from playwright.sync_api import expect

from tests.browser.driver import PATIENCE
from tests.support.stock import GPT2


def test_entries_from_a_column_with_a_preview_and_a_prompt_from_a_file(visitor):
    visitor.run("A stop inside a token")
    visitor.upload("From a file", "prompt.txt", "Café\r\ncode:\r\n".encode("cp1252"))
    expect(visitor.box("Prompt")).to_have_value("Café\ncode:")
    visitor.section("allowed")
    visitor.upload(
        "Entries from a file", "codes.csv", "Our codes\n\nplace;code\nZürich;007\nOslo;1e3\n".encode("utf-16")
    )
    expect(visitor.card("preview").locator("li")).to_have_text(["Zürich", "Oslo"])
    visitor.box("Column").select_option("2: code")
    expect(visitor.card("preview").locator("li")).to_have_text(["007", "1e3"])
    visitor.press("Use 2 entries")
    visitor.field("search", "Beams").fill("2")
    visitor.run()
    assert sorted(visitor.outputs()) == [" 007", " 1e3"]


def test_a_file_of_prompts_becomes_a_table_that_sorts_and_opens_its_runs(visitor):
    spec = {
        "model": GPT2,
        "prompt": "x",
        "stop": {"strings": [","]},
        "truncation": {"window": 20},
        "search": {"max_new_tokens": 4},
    }
    visitor.tab("Sessions")
    visitor.upload("Import", "spec.json", json.dumps(spec).encode())
    expect(visitor.card("filled")).to_be_visible()
    lines = [
        {"prompt": "Tuesday, Wednesday, Thursday,", "expected": "Friday"},
        {"prompt": ""},
        {"prompt": "a " * 30 + "b"},
    ]
    lines.append({"prompt": "Monday, Tuesday, Wednesday,", "expected": "June"})
    visitor.section("prompts")
    visitor.upload("Choose a file of prompts", "days.jsonl", "\n".join(map(json.dumps, lines)).encode())
    expect(visitor.page.locator("#prompts-file")).to_contain_text("4 prompts, 2 with an expected answer")
    visitor.press("Run each prompt")
    table = visitor.card("prompts")
    expect(table).to_contain_text("1 of 2 answers missed · 1 skipped", timeout=PATIENCE)
    expect(table.locator("tbody tr").nth(1)).to_contain_text("the prompt is empty")
    for order, first in (("cut", "3"), ("miss", "4"), ("stop", "1"), ("stop", "2")):
        visitor.press(f"Sort by {order}")
        expect(table.locator("tbody td").first).to_have_text(first)
    assert len(visitor.download("Download as CSV").splitlines()) == 5
    visitor.run("Open line 4")
    assert visitor.outputs() == [" Thursday,"]
