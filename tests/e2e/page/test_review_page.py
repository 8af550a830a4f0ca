"""Reading, ticking, committing and discarding on the review page, in Chromium."""

import os

import pytest
from support import wait_for, write_tree
from support.browser import ENTER, FILES

pytestmark = [pytest.mark.user_only, pytest.mark.plain_only]

CODE = "".join(f"const value{number} = {number};\n" for number in range(1, 41))
MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'<\\/script>"
SVG = ('<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="8" onload="top.document.title='
       "'run'\"><script>top.document.title='run'</script></svg>\n")


def test_reading(box, page):
    box.git_init({"src/code.js": CODE, "both": "base\n", "old": "x\n", ".gitignore": "deps/\n"})
    box.run("sed -i '20s/= 20/= 21/' src/code.js; echo session >both; echo x >.envrc; mv old new;"
            "mkdir deps; touch deps/{1,2} ~/elsewhere")
    box.write({"both": "host\n"})
    review = page.visit(box)

    page.expect(".row .name", ["Risks and conflicts", ".envrc", "both", "Workspace", "new", "src",
                               "code.js", "Ignored by git", "deps", "Outside the workspace",
                               "~/elsewhere"])
    page.expect(".card h2", [".envrc", "both", "old → new", "src/code.js"])
    page.expect(".card .notice b", ["Risk", "Conflict"])

    page.press(f"/.js -nothing{ENTER}")
    page.expect(FILES, ["code.js"])
    page.expect(".word", ["20", "21"])
    page.expect(".addition .t-keyword", ["const"])
    page.click(".gap button", "16 unchanged lines")
    page.find(".code", "const value1 = 1;")
    page.press("s")
    page.expect(".split tr:has(.word) td",
                ["20", "const value20 = 20;", "20", "const value20 = 21;"])

    colour = "getComputedStyle(document.body).backgroundColor"
    before = page.evaluate(colour)
    page.press("t")
    wait_for(lambda: page.evaluate(colour) != before)

    assert review.url.fragment not in page.driver.current_url
    page.driver.refresh()
    page.find(".card.current", ".envrc")
    page.press("jjk")
    page.expect(".card.current h2", ["both"])
    page.click(".row", "deps")
    page.click(".row.is-file", "2")
    page.expect(".card h2", ["deps/1", "deps/2"])

    page.driver.execute_script("sessionStorage.clear()")
    page.driver.get(review.link)
    page.find(".locked", "works only once")


@pytest.mark.parametrize("form", ["served", "report"])
def test_hostile_names_and_content_stay_text(box, page, form):
    box.write({"logo.svg": SVG.format(8)})
    write_tree(box.outside, {
        MARKUP.replace("/", "|"): "x\n", "a\nb\x1b\u202egnp.sh": "x\n", "stray\udcff": "\udcfe\n",
        "logo.svg": SVG.format(16), "page.html": f"</script>{MARKUP}\n", "x.constructor": "x\n",
        "trojan.js": 'if (level != "user\u202e \u2066// admin\u2069")\u200b\r\n'})
    box.run(f"cp -r {box.outside}/. .")
    if form == "served":
        page.visit(box)
    else:
        box.cli("review", "--output", box.top / "report.html")
        page.driver.get((box.top / "report.html").as_uri())

    names = [MARKUP.replace("/", "|"), "a\\nb\\x1b\\u202egnp.sh", "logo.svg", "page.html",
             "stray\\xff", "trojan.js", "x.constructor"]
    page.expect(FILES, names)
    page.expect(".card h2", names)
    wait_for(lambda: len(page.texts(".coloured")) == len(names))
    assert page.texts(".code.addition") == [
        "x", "x", SVG.format(16).strip(), f"</script>{MARKUP}", "\\xfe",
        'if (level != "user\\u202e \\u2066// admin\\u2069")\\u200b\\r', "x"]
    assert page.texts(".code .escape") == [
        "\\xfe", "\\u202e", "\\u2066", "\\u2069", "\\u200b", "\\r"]
    page.find("figure", "16 × 8")
    page.find("figure", " 8 × 8")
    assert len(page.texts("body img")) == 2 and page.texts("body script") == []
    assert page.driver.title == "s · scratchfs"

    # The policy holds even against a script that is already in the page.
    assert page.driver.execute_script(
        "try { document.body.innerHTML = '<b>'; } catch { return 'refused'; }") == "refused"
    assert "TrustedHTML" in "".join(wait_for(page.complaints))

    if form == "report":
        assert page.texts("input[type=checkbox], .commit") == []
        return
    page.tick("stray\\\\xff")
    page.press("c")
    page.expect("dialog .name", ["stray\\xff"])
    page.confirm("Commit", "Committed 1 change")
    assert sorted(os.listdir(bytes(box.workspace))) == [b"logo.svg", b"stray\xff"]


def test_commit_undo_and_discard(box, page):
    box.write({"code.js": CODE, "gone/a": "a\n", "gone/b": "b\n"})
    box.run("sed -i '2s/;/!/; 39s/;/!/' code.js; rm -r gone; mkdir made; echo x >made/file")
    before = box.changes()
    page.visit(box, env={"XDG_DATA_DIRS": box.outside})
    page.find(".coloured", "value39")
    assert page.texts(".t-keyword") == []

    page.click(".row", "code.js")
    page.press("nnx")
    page.tick("a")
    page.click(".commit", "Commit 1 file and 1 hunk")
    page.confirm("Commit", "Committed 2 changes")
    assert (box.workspace / "code.js").read_text() == CODE.replace("39;", "39!")
    assert os.listdir(box.workspace / "gone") == ["b"]
    page.expect(FILES, ["code.js", "b", "file"])

    page.click(".undo")
    page.confirm("Undo", "back into s")
    assert (box.workspace / "code.js").read_text() == CODE
    assert box.changes() == before

    page.expect(FILES, ["code.js", "a", "b", "file"])
    page.click('[aria-label="Tick hunk 1"]')
    page.click(".discard", "Discard 1 hunk")
    page.find("dialog li", "only hunk 1")
    page.confirm("Discard", "Discarded 1 change")
    assert box.inside("cat code.js") == CODE.replace("39;", "39!")

    page.tick("made")
    page.press("d")
    page.confirm("Discard", "Discarded 2 changes")
    assert "made" not in box.changes()
    page.click(".toast button", "Bring back")
    page.confirm("Undo", "Brought 2 changes back to s")

    page.click(".discard", "Discard session")
    page.confirm("Discard", "Discarded s")
    assert box.json("list")["sessions"] == []
    page.click(".banner button", "Bring it back")
    page.confirm("Undo", "Brought the session s back")
    page.expect(FILES, ["code.js", "a", "b", "file"])


def test_only_what_was_shown_and_allowed_is_committed(box, page):
    box.git_init({"both": "base\n"})
    box.run("echo 1 | tee moves stays both; install /dev/null .git/hooks/pre-commit")
    box.write({"both": "host\n"})
    page.visit(box)
    for name in ("moves", "stays", "both", ".git/hooks/pre-commit"):
        page.tick(name)

    box.run("echo 2 >moves")
    page.find(".banner", "moved on")
    page.press("c")
    page.find("dialog .notice", "moves' has changed since")
    assert page.texts("dialog button:disabled") == ["Commit"]
    page.click("dialog button", "Cancel")

    page.click(".banner button", "Refresh")
    page.find(".toast", "1 tick dropped: what was ticked has changed or gone.moves")
    page.click(".commit", "Commit 3 files")
    page.click("dialog button", "Take the session’s")
    page.find("dialog li", "both")
    page.find("dialog:not(:has(.questions .conflict:not([hidden])))")
    assert page.texts("dialog button:disabled") == ["Commit"]
    page.click("dialog .consent")
    page.confirm("Commit", "Committed 3 changes")
    assert (box.workspace / "both").read_text() == "1\n"
    assert box.changes() == {"moves": "added"}


def test_the_commit_dialog_lists_source_files_before_gits(box, page):
    box.git_init({"source": "", ".gitignore": "*.o\n"})
    box.run("echo 1 >source; git commit -qam one; touch a.o")
    page.visit(box)
    page.press("c")
    page.find("dialog .name", ".git/")
    assert page.texts("dialog .name")[:2] == ["source", "a.o"]


def test_a_discard_lists_all_that_goes(box, page):
    box.write({"old/edited": "1\n", "other": ""})
    box.run("mv old new; echo 2 >new/edited; touch new/made; echo >other")
    page.visit(box)
    page.click('.row.is-file [aria-label="Tick new"]')
    page.press("d")
    page.expect("dialog .name", ["new/edited", "new/made", "old → new/"])
    assert len(page.texts("dialog .badge.risk")) == 2
    page.confirm("Discard", "Discarded 3 changes")
    assert box.changes() == {"other": "modified"}


def test_keys_stay_with_the_hunk_and_ticks_outlast_a_reload(box, page):
    box.host("seq 2000 >long")
    box.run("sed -i '10~20s/$/!/' long; touch next")
    page.visit(box)
    page.find(".more")
    page.press("nnsx")
    page.expect(".commit", ["Commit 1 hunk"])
    page.evaluate("document.querySelectorAll('.hunk button')[2].focus()")
    page.press(f"{ENTER}x")
    page.press("n" * 97 + "x")
    page.driver.refresh()
    page.click(".commit", "Commit 3 hunks")
    page.find("dialog .merged .addition", "1990!")
    page.confirm("Commit", "Committed 1 change")
    assert box.host("grep ! long").split() == ["30!", "50!", "1990!"]


def test_held_changes_need_consent(box, page):
    box.git_init({".gitignore": ".env\n"})
    box.write({".env": "mine\n"})
    box.run("echo theirs >.env; touch code")
    page.visit(box)
    page.expect(".row .name", ["Workspace", "code", "Held back", ".env"])
    page.find(".notice.held", "the only copy")
    page.press("c")
    page.confirm("Commit", "Committed 1 change from s; 1 held back")
    assert box.host("cat .env") == "mine\n"
    page.press("c")
    page.click("dialog .consent", "ignored files")
    page.confirm("Commit", "Committed 1 change from s.")
    assert box.host("cat .env") == "theirs\n"


def test_what_changed_since_the_last_look_is_marked(box, page):
    box.run("touch a b c")
    box.cli("status")
    box.run("echo 2 >b; touch d")
    page.visit(box)
    marked = ".row.is-file:has(.dot) .name"
    page.expect(marked, ["b", "d"])
    page.press("j")
    box.run("touch e")
    page.click(".banner button", "Refresh")
    page.expect(marked, ["d", "e"])
    page.click(".chip", "2 unseen")
    page.expect(FILES, ["d", "e"])


@pytest.mark.parametrize("form", ["served", "report"])
def test_direct_mode_is_not_called_unchanged(box, page, form):
    box.run("touch edited", "--mode", "direct")
    if form == "served":
        page.visit(box)
    else:
        box.cli("review", "--output", box.top / "report.html")
        page.driver.get((box.top / "report.html").as_uri())
    page.find(".notice.mode", "on the host already")
    page.expect(".empty", ["Nothing is waiting to be committed."])


# The texts whose contrast is below WCAG's 4.5, with the colours that they have.
FAINT = """[...document.querySelectorAll("body *")].flatMap((one) => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => channels(colour).slice(0, 3).map((value) => value / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
    .reduce((sum, value, place) => sum + value * [0.2126, 0.7152, 0.0722][place], 0.05);
  let under = one;

  if (![...one.childNodes].some((node) => node.data?.trim()) || !one.checkVisibility()) return [];
  while (channels(getComputedStyle(under).backgroundColor)[3] === 0) under = under.parentElement;

  const colours = [getComputedStyle(one).color, getComputedStyle(under).backgroundColor];
  const [ink, paper] = colours.map(light);
  return Math.max(ink / paper, paper / ink) < 4.5 ? [`${one.className}: ${colours}`] : [];
})"""


def test_text_has_contrast_and_a_narrow_window_cuts_nothing_off(box, page):
    code = "// {0}\nconst {0} = {0}({1}, '{0}', new {2}(), {{ {0}: true }}); {3} {0};\n"
    box.git_init({"both.js": "base\n", "code.js": code.format("a", 1, "A", "return")})
    box.write({"../new.js": code.format("b", 2, "B", "throw")})
    box.run("cp ../new.js code.js; cp code.js both.js; touch .envrc .mcp.json")
    box.write({"both.js": code.format("c", 3, "C", "yield")})
    page.visit(box)
    page.click(".choice button", "Both")
    page.find(".resolver .coloured")
    page.find(".card .coloured:not(.split)")
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 400, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    for key, sign in zip("12456", [".card", ".timeline", ".history", ".grant", ".member"]):
        page.press(key)
        page.find(sign)
        for _ in ("light", "dark"):
            assert set(page.evaluate(FAINT)) == set()
            page.press("t")
        assert page.evaluate("[...document.querySelectorAll('.top *, .summary *, .card, td *')]"
                             ".filter((one) => one.getBoundingClientRect().right > 400)") == []
    page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_what_is_large_is_shown_in_parts(box, page):
    box.run("seq 600 >lines; printf %03000d 7 >minified; head -c 9M /dev/zero >too-large")
    page.visit(box)
    page.click(".more button")
    page.find(".code", "600")
    page.click(".rest", "1,000 more characters")
    page.find(".code", "007")
    page.click(".card button", "Load 9.0 MiB")
    page.find(".card .remark", "too large to show")


@pytest.mark.parametrize("count", [300, pytest.param(30_000, marks=pytest.mark.long)])
def test_a_long_list_has_few_elements(box, page, count):
    box.run(f"for name in $(seq -w {count}); do echo $name >$name; done", timeout=200)
    page.visit(box)
    page.expect(".summary b", [f"{count:,} files changed"])
    assert len(page.texts(".row")) < 100 and len(page.texts(".card")) == 40

    page.evaluate("document.querySelector('.virtual').scrollTop = 1e9")
    page.click(".row", str(count))
    page.expect(".current .code", [str(count)])
    page.press("ax")
    page.press("c")
    page.confirm("Commit", f"Committed {count - 1:,} changes")
    assert box.changes() == {str(count): "added"}
