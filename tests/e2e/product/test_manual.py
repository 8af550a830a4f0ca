"""The README and docs/: their transcripts are true, their flags exist and their links lead on.

A `console` block is a transcript, and is run. What needs a network or an agent is an `sh` block.
"""

import functools
import re

import pytest
from support import CHECKOUT, write_tree

pytestmark = [pytest.mark.user_only, pytest.mark.plain_only]

PAGES = {str(path.relative_to(CHECKOUT)): path.read_text()
         for path in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*/*.md")))}

MAKEFILE = r"printf 'all:\n\t@echo built\n' >Makefile"
COMMITTED = "git init -q; git add .; git commit -qm Start"

# What a page takes for granted.
SCENES = {
    "README.md": "echo colour >notes.txt; mkdir old; touch old/draft",
    "docs/reference/export.md": f"echo 18 >react-version; {COMMITTED}",
    "docs/guide/attempts.md": f"echo 18 >react-version; {COMMITTED}",
    "docs/guide/rewinding.md": "echo 18 >react-version; mkdir tests; touch tests/cart.js",
    "docs/reference/git.md": f"echo teh >README; {COMMITTED}",
    "docs/reference/policy.md": "mkdir ~/notes",
    "docs/reference/review.md": f"""mkdir -p src/old
        echo 18 | tee package.json src/util.js src/old/cart.js
        echo node_modules >.gitignore; {COMMITTED}
        scratchfs run -s upgrade bash -ec 'echo 19 | tee package.json src/util.js .envrc
            git commit -qam Upgrade; mv src/old src/new
            mkdir node_modules ~/.npm; touch node_modules/{{1..20}} ~/.npm/{{1..8}}'
        echo 20 >src/util.js""",
    "docs/reference/sessions.md": MAKEFILE,
    "docs/reference/snapshots.md": "mkdir src; touch src/main.js",
}

# Times, revisions, commits, and counts that depend on which directories git's objects fall into.
VARYING = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d| +\d+s  |(?<=run-)\d+|(?<=restore-)\d+|"
                     r"revision \d+: \d+|(?<=on main, )\d+|\b[0-9a-f]{10}\b")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.M | re.S)


def prose(text):
    return re.sub(r"^```.*?^```$", "", text, flags=re.M | re.S)


def replay(box, page):
    """Types the page's commands into one shell, and returns the transcript."""
    commands = re.findall(r"^\$ (.*)", "".join(blocks(PAGES[page], "console")), re.M)
    box.host(SCENES.get(page, ""))
    script = "".join(f'echo "$ ${{{n}}}"\n{command}\n' for n, command in enumerate(commands, 1))
    shell = box.exec(["bash", "-c", f"exec 2>&1\n{script}", "bash", *commands], status=None)
    text = re.sub(r"^scratchfs: .*; waiting\n", "", shell.stdout, flags=re.M)  # on a slow machine
    return text.replace(str(box.home), "/home/you")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(PAGES[page], "console")])
def test_transcripts(box, page):
    written = "".join(blocks(PAGES[page], "console"))
    assert VARYING.sub("#", replay(box, page)) == VARYING.sub("#", written)


def test_the_sample_configuration_is_accepted(box):
    [sample] = blocks(PAGES["docs/reference/policy.md"], "ini")
    workspace = box.home / "src/shop"
    for directory in (workspace, box.config.parent, box.home / ".cache"):
        directory.mkdir(parents=True)
    box.config.write_text(sample)
    shown = box.cli("policy", cwd=workspace).stdout
    assert f"{box.home}/Documents/tax returns" in shown and f"{box.home}/.cache/shop" in shown


def test_the_sample_profile_does_what_its_comments_say(box):
    [sample] = blocks(PAGES["docs/guide/profiles.md"], "ini")
    write_tree(box.config.parent, {"profiles/robin.ini": sample})
    write_tree(box.home / ".robin", {"settings.json": "mine\n", "auth.json": "old\n"})
    box.env["ROBIN_API_KEY"] = "real-value"
    ran = box.run("""cd ~/.robin; cat settings.json auth.json; echo $ROBIN_API_KEY
        echo new | tee settings.json auth.json >sessions/1.jsonl""", "--profile", "robin")
    assert ran.stdout.split() == ["mine", "old", "scratchfs-ROBIN_API_KEY-placeholder"]
    assert box.host("cd ~/.robin; cat settings.json auth.json sessions/*") == "mine\nnew\nnew\n"


def test_commands_and_flags_in_examples_exist(box):
    flag = re.compile(r"(?<![^ ,])--?[a-zA-Z][a-z-]*")
    flags_of = functools.cache(lambda name: set(flag.findall(box.cli(name, "--help").stdout)))
    for page, text in PAGES.items():
        spans = [span for span in re.findall(r"`([^`\n]+)`", prose(text)) if flag.search(span)]
        code = "\n".join(blocks(text, "(?:sh|bash)") + spans)
        for name, rest in re.findall(r"(?:^|\()\s*scratchfs ([a-z][a-z-]*)(.*)", code, re.M):
            assert set(flag.findall(re.split(r" -- |[|#;]", rest)[0])) <= flags_of(name), page


def anchors(text):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(text), re.M)}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(text)):
            target = (CHECKOUT / page).parent / path if path else CHECKOUT / page
            if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
                broken.append(f"{page}: {path}#{anchor}")
    assert broken == []
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]
