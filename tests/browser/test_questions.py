"""Why not, the trie, checking a text, pinning and sweeping."""

import re

from playwright.sync_api import expect

from tests.browser.driver import PATIENCE


def why_not(visitor, text):
    visitor.fill("Why not", text)
    return visitor.page.locator(".dp-answer")


def test_why_not_says_where_a_phrase_lost(visitor):
    visitor.run("A cut prompt")
    visitor.select("closed")
    expect(why_not(visitor, "still")).to_contain_text("(−1.5 taken by G1). It was outscored by 0.72")
    expect(why_not(visitor, "closed for")).to_contain_text(re.compile("as far as “·closed”. At step 2.*pruned by"))
    expect(why_not(visitor, "filled with")).to_contain_text("It was in the search: kept here, dropped later")
    expect(why_not(visitor, "closed to the sea. Then")).to_contain_text("There it ended: stop string")
    answer = why_not(visitor, "purple today")
    expect(answer).to_contain_text("it had 1.6% at most")
    visitor.press("Load the model and find out")
    expect(answer).to_contain_text(re.compile(r"gave “·purple” .* outscored by \d.*2 tokens"), timeout=PATIENCE)


def test_why_not_names_the_mask_and_the_rule(visitor):
    visitor.run("A mask violation")
    visitor.run("Enforce the mask")
    expect(why_not(visitor, "same")).to_contain_text("it was masked")
    visitor.run("A stop inside a token")
    visitor.field("search", "No-repeat n-gram").fill("1")
    visitor.run()
    visitor.card("results").locator(".dp-token").nth(1).click()
    expect(why_not(visitor, ",")).to_contain_text("banned by no_repeat_ngram_size")


def test_the_trie_shows_the_way_out_and_unfolds(visitor):
    visitor.run("A mask violation")
    trie = visitor.page.locator(".dp-trie")
    expect(trie.locator("li", has_text="left here").last).to_contain_text("·House")
    expect(trie).to_contain_text(re.compile(r"·White then [\d.>]+% lay outside"))
    entries = [f"{first} {second} way" for first in range(40) for second in ("up", "down")]
    visitor.field("allowed", "Allowed entries").fill("\n".join(entries))
    visitor.run()
    expect(trie.get_by_text("·down")).to_have_count(0)
    trie.get_by_role("button", name="+ 2 below").first.click()
    expect(trie.get_by_text("·down")).to_have_count(1)
    visitor.press("Show more of 40")
    expect(trie.get_by_role("button", name="+ 2 below")).to_have_count(39)


def test_any_text_is_checked_against_the_mask_and_the_stops(visitor):
    visitor.run("A mask violation")
    visitor.field("stops", "Stop strings").fill("ouse")
    visitor.run()
    checker = visitor.card("checker")
    checker.locator("summary").click()
    for text, verdicts in (
        ("White House", ("leaves the mask at token 2", "at 8–12")),
        ("capital", ("a whole entry", "no stop")),
    ):
        visitor.fill("Text to check", text)
        visitor.press("Check")
        for verdict in verdicts:
            expect(checker).to_contain_text(verdict)


def test_a_pinned_run_is_compared_with_the_next(visitor):
    visitor.run("A mask violation")
    visitor.press("Pin")
    visitor.run("Enforce the mask")
    pinned = visitor.card("pinned")
    expect(pinned.locator("tbody tr").filter(has_text="allowed.mode")).to_contain_text("observe")
    expect(pinned).to_contain_text(
        "They part at step 2. A wrote “ House” and B wrote “ Rabbit”. In B, the mask removed “ House”."
    )
    expect(pinned.locator(".dp-differs").first).to_contain_text("House")
    visitor.press("Unpin")
    expect(pinned).to_have_count(0)


def test_a_sweep_makes_a_table_and_a_chart(visitor):
    visitor.run("A stop inside a token")
    visitor.field("sweep", "Values").fill("1, 3, 0")
    visitor.press("Try each value")
    sweep = visitor.card("sweep")
    expect(sweep.locator("tbody tr")).to_have_count(3, timeout=PATIENCE)
    expect(sweep.locator("tbody tr").last).to_contain_text("search.num_beams = 0")
    expect(sweep.locator(".scatterlayer .point")).to_have_count(4)
    visitor.run("3")
    assert len(visitor.outputs()) == 3
