"""Conflicts on the review page: both sides are shown, and only what was shown is overridden."""

import pytest

pytestmark = [pytest.mark.user_only, pytest.mark.plain_only]

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="8"/>\n'


def lines(ending="\n", **changed):
    return "".join(changed.get(f"at{n}", f"line {n}") + ending for n in range(1, 41))


def choose(page, place, label):
    """Presses a button of the nth choice among the cards."""
    page.evaluate("[...document.querySelectorAll('.pane .choice')[arguments[0]]"
                  ".querySelectorAll('button')].find((one) => one.textContent == arguments[1])"
                  ".click()", place, label)


@pytest.mark.parametrize("ending", [pytest.param("\n", marks=pytest.mark.long), "\r\n"])
def test_each_hunk_is_decided_and_the_result_shown(box, page, ending):
    def version(side, **more):
        return lines(ending, **{f"at{n}": f"{side} {n}" for n in (3, 13, 23, 33)}, **more)

    box.write({"text": lines(ending).encode()})
    (box.outside / "text").write_bytes(version("session", at40="only the session").encode())
    box.run(f"cat {box.outside}/text >text; touch other")
    box.write({"text": version("host", at8="only the host").encode()})
    page.visit(box)

    page.find(".resolver .removal.code", "host 33")
    page.find(".resolver .addition.code", "session 33")
    for place, label in enumerate(["Keep the host’s", "Take the session’s", "Both"]):
        choose(page, place, label)
    page.press("c")
    page.find("dialog .notice", "1 conflict left to decide")
    assert page.texts("dialog footer button:disabled") == ["Commit"]
    page.click("dialog button", "Cancel")

    choose(page, 3, "Edit")
    editor = page.find(".choice textarea")
    editor.clear()
    editor.send_keys("cd typed")
    page.driver.refresh()
    page.click(".commit")
    page.find("dialog .merged .addition.code", "cd typed")
    page.confirm("Commit", "Committed 2 changes from s; 1 merged")
    assert (box.workspace / "text").read_bytes().decode() == lines(
        ending, at3="host 3", at8="only the host", at13="session 13",
        at23=f"host 23{ending}session 23", at33="cd typed", at40="only the session")


@pytest.mark.parametrize("edited", ["first", "second"])
def test_a_newer_host_edit_makes_a_new_plan(box, page, edited):
    box.write({"first": "base\n", "second": "base\n"})
    box.run("echo session | tee first second")
    box.write({"first": "host\n"})
    page.visit(box)
    page.press("c")
    page.click("dialog button", "Take the session’s")
    page.find("dialog footer button", "Commit")

    box.write({edited: "newer\n"})
    page.click("dialog footer button", "Commit")
    page.find("dialog .notice", "This is a new plan")
    page.find("dialog .resolver:not(.decided) .code", "newer")
    assert page.texts("dialog footer button:disabled") == ["Commit"]
    assert (box.workspace / edited).read_text() == "newer\n"

    page.click("dialog .resolver:not(.decided) button", "Take the session’s")
    page.confirm("Commit", "Committed 2 changes")
    assert box.host("cat first second") == "session\nsession\n"


def test_added_deleted_and_image_files_and_trees(box, page):
    box.git_init({"gone-here": "base\n", "gone-there": "base\n", "logo.svg": SVG.format(1),
                  ".gitignore": "node_modules/\n"})
    box.write({"node_modules/kept": ""})
    box.run(f"echo session | tee added gone-there node_modules/a; rm gone-here;"
            f"echo '{SVG.format(2).strip()}' >logo.svg")
    box.host(f"echo host | tee added gone-here node_modules/b; rm gone-there;"
             f"echo '{SVG.format(3).strip()}' >logo.svg")
    page.visit(box)

    page.expect(".resolver .removal.code", ["host", "host", SVG.format(3).strip()])
    assert page.texts(".resolver .addition.code") == ["session", "session", SVG.format(2).strip()]
    assert page.texts(".sides .muted").count("nothing there") == 2
    page.find(".resolver figure", "3 × 8")
    page.find(".resolver figure", "2 × 8")
    for place, label in enumerate(["Both", "Keep the host’s", "Take the session’s",
                                   "Keep the host’s"]):
        choose(page, place, label)
    page.press("c")
    page.find("dialog .resolver:not(.decided)", "node_modules")
    page.click("dialog .resolver:not(.decided) button", "Keep the host’s")
    page.confirm("Commit", "dropped for the host’s")
    assert box.host("cat added gone-here gone-there logo.svg; ls node_modules") == (
        f"host\nsession\nhost\nsession\n{SVG.format(3)}b\nkept\n")


def test_binary_renamed_and_stray_bytes_and_a_ticked_hunk(box, page):
    box.write({"binary": b"\0", "latin": b"\xe9\n", "old": lines(), "part": lines()})
    box.write({"../part": lines(at3="session", at30="not ticked")})
    box.run("printf '\\0s' >binary; printf '\\xe9s\\n' >latin; cp ../part part;"
            "mv old renamed; sed -i 1s/line/session/ renamed")
    box.write({"binary": b"\0h", "latin": b"\xe9h\n", "old": lines(at1="host 1"),
               "part": lines(at3="host")})
    page.visit(box)
    page.expect(".resolver .removal.code", ["\\xe9h", "host", "host 1"])
    assert page.texts(".pane .choice button").count("Edit") == 2

    for name in ("binary", "latin", "renamed"):
        page.tick(name)
    page.click('[aria-label="Tick hunk 1"]')
    page.press("c")
    page.click("dialog button", "Take the session’s in all")
    page.click("dialog .card:nth-child(2) button", "Both")
    page.click("dialog .card:nth-child(4) button", "Write conflict markers")
    page.confirm("Commit", "1 with conflict markers")
    assert [(box.workspace / name).read_bytes() for name in ("binary", "latin", "part")] == [
        b"\0s", b"\xe9h\n\xe9s\n", lines(at3="session").encode()]
    assert box.host("grep -c -e 'host 1' -e 'session 1' renamed; ! test -e old") == "2\n"
    assert box.changes() == {"part": "modified"}


def test_a_decided_commit_of_the_workspace_brings_git_commits_and_nothing_outside(box, page):
    box.git_init({"both": "base\n"})
    box.run("echo x >new; git add new; git commit -qm Mine; echo session >both; touch ~/outside")
    box.write({"both": "host\n"})
    page.visit(box)
    page.click(".choice button", "Both")
    page.press("c")
    page.confirm("Commit", "1 merged")
    assert box.host("git log -1 --format=%s; git status -s; cat both") == (
        "Mine\n M both\nhost\nsession\n")
    assert list(box.changes().values()) == ["added"]
