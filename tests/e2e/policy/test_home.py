"""The home directory is a list of what is safe."""

import json

import pytest
from support import CHECKOUT, wait_for, write_tree
from support.sessions import settle


def found(box, word, *flags, **options):
    """The files beneath the home in which a session finds the word."""
    script = f"cd; grep -Rl {word} . 2>/dev/null || true"
    return sorted(path[2:] for path in box.inside(script, *flags, **options).splitlines())


def kind(box, path, **options):
    return {g["path"]: g["kind"] for g in box.json("grants", **options)["grants"]}[str(path)]


def test_only_what_is_known_to_be_safe_is_seen(box):
    safe = [".cargo/bin/x", ".cache/pip/x", ".config/nvim/init.lua", ".gitconfig-work", "notes",
            ".local/share/pnpm/x", "other/main.c", "other/.env.example", "other/ca-cert.pem",
            "other/node_modules/x/test/key.pem", "go/pkg/x/key.pem", "work/.env", "work/key.pem",
            "other/credentials/a.go", "go/pkg/mod/grpc/credentials/a.go",
            "other/.docker/Dockerfile", ".cache/ms-playwright/chromium-1/x"]
    unknown = [".tool/token", ".toolrc", ".config/tool/x", ".local/share/tool/x", ".local/tool",
               ".local/state/tool/x", ".cargo/credentials.toml", "other/.env", "other/a/.env.prod",
               "other/terraform.tfstate.backup", "Downloads/KEY.PEM", "backup/.ssh/config",
               ".ivy2/.credentials", ".cache/tool/token", "go/src/a/b/.env",
               "other/deploy_key", "other/.claude/settings.local.json",
               "other/.docker/config.json", "other/.git/credentials", "other/.mcp.json",
               "other/.git/git-crypt/keys/default", "other/.vscode/sftp.json", "other/auth.json",
               "other/.cargo/credentials.toml", "old-home/.config/gh/hosts.yml",
               "miniconda3/envs/a/conda-meta/state", ".gradle/daemon/8/daemon-1.out.log",
               ".cache/ms-playwright/mcp-chrome-1a/Default/Cookies", ".vim/undo/%work%.env"]
    write_tree(box.home, dict.fromkeys(safe + unknown, "word\n"))
    assert found(box, "word") == sorted(safe)
    assert found(box, "word", "--show", "~/.tool", "--show", "~/other/.env", session="t") == sorted(
        safe + [".tool/token", "other/.env"])


@pytest.mark.parametrize("flags", [(), ("--write", "~")])
def test_a_tool_starts_afresh_and_no_commit_reaches_the_real_one(box, flags):
    real = {".tool/token": "real\n", ".toolrc": "real\n", "other/.env": "real\n"}
    write_tree(box.home, real)
    box.run("cd; mkdir .tool .fresh; for f in .tool/token .tool/new .toolrc other/.env .fresh/f\n"
            "do echo own >>$f; done", *flags)
    settle(box)
    assert box.inside("cd; ls .tool; cat .tool/token .toolrc other/.env") == (
        "new\ntoken\n" + "own\n" * 3)
    for name in (".tool", ".tool/new", ".toolrc", "other/.env"):
        for way in ((), ("--on-conflict=session",), ("--on-conflict=markers",)):
            said = box.cli("commit", "--outside", "--allow-risky", *way, box.home / name,
                           status=None)
            assert said.returncode != 2 and "real\n" not in said.stdout
    assert {name: (box.home / name).read_text() for name in real} == real
    assert not (box.home / ".tool/new").exists() and found(box, "^real") == []
    box.cli("commit", "--outside", box.home / ".fresh")
    assert (box.home / ".fresh/f").read_text() == "own\n"
    assert box.inside("cd; rm -r .tool .toolrc; ls -d .tool* || true") == ""


SETTINGS = {
    ".bashrc": ("if true; then\n  export A_TOKEN='hunter2 x'\nfi\nexport EDITOR=ed\n",
                "if true; then\n  export A_TOKEN\nfi\nexport EDITOR=ed\n"),
    ".npmrc": ("\ufeffignore-scripts=true\r\n//r.test/:_authToken=hunter2\r\n",
               "\ufeffignore-scripts=true\n"),
    ".gitconfig": ('[url "https://u:hunter2@r.test/"]\n\tinsteadOf = ssh://git@r.test/\n',
                   '[url "https://r.test/"]\n\tinsteadOf = ssh://git@r.test/\n'),
    ".m2/settings.xml": ("<server><id>a</id><password>hunter2</password></server>",
                         "<server><id>a</id></server>"),
    ".gradle/gradle.properties": ("repoPass=hunter2\norg.gradle.daemon=false\n",
                                  "org.gradle.daemon=false\n"),
    ".zshrc": ("alias m='mysql -uroot -phunter2 db' n='mysql -p db'\n"
               "sshpass -p hunter2 ssh -p 22 h; curl -u 'a:hunter2' h; docker run -u 0:0 x\n"
               "alias say='post https://h.test/T0/B0/hunter2AbCdEfGh12345678Zz?v=1'\n",
               "alias m='mysql -uroot -pwithheld db' n='mysql -p db'\n"
               "sshpass -p withheld ssh -p 22 h; curl -u 'a:withheld' h; docker run -u 0:0 x\n"
               "alias say='post https://h.test/T0/B0/withheld?v=1'\n"),
    ".yarnrc": (f"registry https://npm.fury.io/x-hunter2-abcd/acme/\nx https://r.test/{'a1' * 20}",
                f"registry https://npm.fury.io/withheld/acme/\nx https://r.test/{'a1' * 20}\n"),
    ".config/nvim/init.lua": ('ai.setup { api_key = "hunter2x" }\n', 'ai.setup { api_key = "" }\n'),
    "node/etc/npmrc": ("fund=false\n_auth=hunter2\n", "fund=false\n"),
    "other/.git/config": ("[http]\n\textraheader = X: hunter2\n", "[http]\n"),
    **dict.fromkeys([".virtualenvs/a/bin/postactivate", "other/.venv/bin/activate", "dots/.zshenv",
                     "miniconda3/envs/a/etc/conda/activate.d/env_vars.sh"],
                    ("export A=1 API_KEY=hunter2\n", "export A=1 API_KEY\n")),
    **dict.fromkeys([".m2/settings-work.xml", "other/NuGet.Config"],
                    ("<a><password>hunter2</password></a>", "<a></a>")),
    **dict.fromkeys([".pyenv/versions/a/pip.conf", "other/.bundle/config", "other/.hg/hgrc"],
                    ("url = https://u:hunter2@r.test\n", "url = https://r.test\n")),
}


@pytest.mark.parametrize("flags", [(), ("--write", "~")])
def test_settings_are_presented_without_credentials_and_never_written_back(box, flags):
    write_tree(box.home, {name: texts[0] for name, texts in SETTINGS.items()})
    before = {name: (box.home / name).read_bytes() for name in SETTINGS}
    assert found(box, "'hunter[2]'", *flags) == []
    for name, (_, presented) in SETTINGS.items():
        assert box.inside(f"cat ~/{name}") == presented
    box.run("echo more >>~/.bashrc; git config --global user.name Ana; rm ~/.npmrc; touch f")
    settle(box)
    assert box.inside("tail -1 ~/.bashrc; git config --global user.name") == "more\nAna\n"
    outside = box.json("commit", "-n", "--outside", "--allow-risky")["changes"]
    assert {item["path"]: item.get("held_reason") for item in outside} == {
        str(box.home / ".bashrc"): "hidden", str(box.home / ".gitconfig"): "hidden",
        str(box.workspace / "f"): None}
    box.exec(["grep", "-rl", "hunter2", box.store], status=1)
    box.cli("commit", "--outside", "--allow-risky")
    assert {name: (box.home / name).read_bytes() for name in SETTINGS} == before


def test_an_edited_copy_of_settings_is_listed_until_it_is_discarded(box):
    real, presented = SETTINGS[".bashrc"]
    write_tree(box.home, {".bashrc": real})
    box.run("echo more >>~/.bashrc")
    assert ".bashrc" in box.cli("status").stdout
    shown = box.cli("diff", "--outside").stdout
    assert "+more" in shown and "hunter2" not in shown
    box.cli("discard", box.home / ".bashrc")
    assert box.inside("cat ~/.bashrc") == presented
    assert box.json("status")["changes"] == []
    box.cli("undiscard")
    box.cli("restore", *[item["name"] for item in box.json("snapshots")["snapshots"]
                         if item["name"].startswith("kept-")])
    assert box.inside("cat ~/.bashrc") == presented + "more\n"


@pytest.mark.parametrize("edit", ["echo more >>~/.bashrc", "sed -i '$a more' ~/.bashrc"])
def test_an_edited_copy_of_settings_outlasts_the_hosts_changes(box, edit):
    real, presented = SETTINGS[".bashrc"]
    write_tree(box.home, {".bashrc": real})
    box.run(edit)
    for change in ("echo b=1 >>~/.bashrc", "echo c=1 >~/.bashrc", "rm ~/.bashrc"):
        box.host(change)
        assert box.inside("cat ~/.bashrc") == presented + "more\n"
        assert list(box.changes()) == [str(box.home / ".bashrc")]


def test_a_repositorys_configuration_takes_new_settings_and_keeps_its_credential(box):
    box.git_init({"f": "1\n"})
    box.host("git remote add origin https://u:hunter2@r.test/; sleep .02")
    box.run("git remote add up https://up.test/; echo 2 >f; git commit -qam two")
    box.cli("export", "-o", box.outside / "s.session")
    box.exec(["zgrep", "-a", "up.test", box.outside / "s.session"], status=1)
    box.cli("commit")
    state = box.host("git log -1 --format=%s; git remote get-url origin; git remote get-url up")
    assert state == "two\nhttps://u:hunter2@r.test/\nhttps://up.test/\n"


def test_no_export_has_a_credential_that_the_host_added_later(box):
    write_tree(box.home, {".bashrc": "a=1\n", ".zshrc": "b=2\n"})
    box.run("rm ~/.bashrc ~/.zshrc")
    write_tree(box.home, {".bashrc": "export A_TOKEN=hunter2\n"})
    patch = box.cli("export", "--outside", "--format", "patch").stdout
    assert "-b=2" in patch and "hunter2" not in patch


def test_settings_with_no_credential_are_ordinary_files(box):
    write_tree(box.home, {".bashrc": "# mine\n"})
    box.run("echo more >>~/.bashrc")
    box.cli("commit", "--outside", "--allow-risky", box.home / ".bashrc")
    assert (box.home / ".bashrc").read_text() == "# mine\nmore\n"


@pytest.mark.parametrize("edit", ["echo %s >>~/.npmrc", "sed -i '$a %s' ~/.npmrc"])
def test_a_login_during_the_session_stays_out(box, edit):
    write_tree(box.home, {".npmrc": "a=1\n"})
    box.cli("start", "-s", "s")
    assert box.inside("ls -lA ~ >/dev/null; cat ~/.npmrc") == "a=1\n"
    for line in ("_auth=hunter2", "b=2"):
        box.host(edit % line)
        assert "hunter2" not in box.run("cat ~/.npmrc", status=None).stdout
    wait_for(lambda: box.run("cat ~/.npmrc", status=None).stdout == "a=1\nb=2\n")
    box.host("echo c=3 >~/.npmrc")
    wait_for(lambda: box.inside("cat ~/.npmrc") == "c=3\n")


@pytest.mark.parametrize("mode", ["scratch", "direct"])
def test_the_workspaces_remote_loses_its_login(box, mode):
    box.git_init({"f": "1\n"})
    box.host("git remote add origin https://u:hunter2@r.test/x")
    said = box.inside("git remote get-url origin; git config x.y z; echo 2 >f; git commit -qam two",
                      "--mode", mode)
    assert said == "https://r.test/x\n"
    box.cli("commit", status=None)
    assert box.host("git remote get-url origin; git log -1 --format=%s") == (
        "https://u:hunter2@r.test/x\ntwo\n")


def test_linked_dotfiles_are_what_their_links_are(box):
    write_tree(box.home, {".dotfiles/vimrc": "word\n", ".dotfiles/other": "word\n",
                          "dots/rc": "export A_TOKEN=word\n", "dots/tool/x": "word\n",
                          "dots/config/gh/x": "word\n", "dots/config/nvim/x": "word\n"})
    box.host("cd; rm -rf .config; ln -s .dotfiles/vimrc .vimrc; ln -s dots/rc .bashrc\n"
             "ln -s dots/tool .tool; ln -s dots/config .config")
    assert found(box, "word") == [".config/nvim/x", ".dotfiles/vimrc", ".vimrc",
                                  "dots/config/nvim/x"]
    assert box.inside("cat ~/.bashrc") == "export A_TOKEN\n"


def test_path_leads_to_programs_and_not_to_the_login_beside_them(box):
    programs = [".tool/bin/a", ".local/share/other/venv/bin/b", ".third/c"]
    seen = programs + [".tool/lib/x", ".local/share/other/venv/x", ".jdk/x"]
    write_tree(box.home, dict.fromkeys(seen + [".tool/login", ".third/login"], "echo word\n"))
    box.host(f"cd; chmod +x {' '.join(programs)}; mkdir .local/bin\n"
             "ln -s ~/.local/share/other/venv/bin/b ~/.third/c .local/bin")
    env = {"PATH": f"{box.home}/.tool/bin:{box.home}/.local/bin:{box.env['PATH']}",
           "JAVA_HOME": box.home / ".jdk"}
    assert box.inside("a; b; c", env=env) == "word\n" * 3
    assert found(box, "word") == sorted(seen + [".local/bin/b", ".local/bin/c"])


def test_path_through_the_runtime_directory_finds_the_same_program(box):
    write_tree(box.home, {".versions/9/bin/env": "echo chosen\n"})
    box.host(f"chmod +x ~/.versions/9/bin/env; ln -s ~/.versions/9 {box.outside}/shell")
    env = {"XDG_RUNTIME_DIR": box.outside, "PATH": f"{box.outside}/shell/bin:{box.env['PATH']}"}
    assert box.inside("env", env=env) == "chosen\n"


def test_a_grant_is_a_bind_unless_a_secret_is_really_beneath_it(box):
    write_tree(box.home, dict.fromkeys(["other/.env", ".tool/x", ".cache/x",
                                        ".cargo/credentials"], ""))
    places = [box.home / name for name in ("other", ".tool", ".cache", ".cargo")]
    box.run("cat ~/other/.env ~/.tool/x; test ! -e ~/.cargo/credentials",
            *(f"--write={place}" for place in places))
    assert [kind(box, place) for place in places] == ["bind", "bind", "bind", "routed"]


def test_a_secret_that_appears_beneath_a_bind_is_hidden_from_the_next_command(box):
    write_tree(box.home, {".cargo/x": "plain\n"})
    box.cli("start", "-s", "s", "--write", "~/.cargo")
    write_tree(box.home, {".cargo/credentials.toml": "hunter2\n"})
    assert box.inside("cd ~/.cargo; cat *; echo new >y") == "plain\n"
    assert (box.home / ".cargo/y").read_text() == "new\n"


def test_a_miss_is_no_refusal(box):
    box.run("cat ~/.nothing ~/.config/nothing ~/.netrc ../.env", status=1)
    assert box.cli("log", "--denied").stdout == ""


def test_the_runtime_directory_is_empty_and_writable(box):
    write_tree(box.outside, {"run/bus": "", "run/tmp/host": ""})
    env = {"XDG_RUNTIME_DIR": box.outside / "run", "TMPDIR": box.outside / "run/tmp"}
    script = "cd $XDG_RUNTIME_DIR; touch own $TMPDIR/own; pwd; find . -type f | sort"
    assert box.inside(script, "--mode", "direct", "--write", box.outside, env=env) == (
        f"{box.outside}/run\n./own\n./tmp/own\n")
    assert not (box.outside / "run/own").exists()


def test_a_session_of_format_1_gets_the_safe_defaults(box):
    write_tree(box.home, {".tool/token": "word\n", ".npmrc": "a=1\n_auth=word\n", "notes": "word\n",
                          ".toolrc": "old\n", ".claude/projects/-other/1.jsonl": "word\n"})
    box.run("echo mine >>~/.toolrc", "--show", "~/.toolrc")
    settle(box)
    old = (CHECKOUT / "tests/e2e/fixtures/policy-1").read_text().removesuffix("end\n") + (
        "hide\t/home/ana/.npmrc\t\tdefault\tdefault\t\n"
        "profile\tclaude\t\tflag\tcommand line\t\n"
        "show\t/home/ana/.claude\t\tprofile\tprofile claude:19\t\n"
        "write\t/home/ana/.claude/projects\t\tprofile\tprofile claude:28\tdirectory\nend\n")
    (box.store / "sessions/s/policy").write_text(
        old.replace("/home/ana/shop", str(box.workspace)).replace("/home/ana", str(box.home)))
    assert found(box, "word") == ["notes"]
    assert box.inside("cat ~/.npmrc ~/.toolrc; rm -rf ~/.claude") == "a=1\nold\nmine\n"
    assert (box.home / ".claude/projects/-other/1.jsonl").exists()
    box.cli("commit", "--outside", box.home / ".toolrc")
    assert (box.home / ".toolrc").read_text() == "old\nmine\n"


def test_files_that_gits_settings_name_are_there(box):
    write_tree(box.home, {".dots/ignore": "*.log\n", ".dots/other": "word\n",
                          ".dots/work": "[user]\nname = Work\n[github]\ntoken = word\n"})
    box.git_init({"f": ""})
    box.host("git config --global core.excludesFile '~/.dots/ignore'\n"
             "printf '[include]\\n\\tpath = .dots/work\\n' >>~/.gitconfig")
    assert box.inside("touch a.log; git status -s; git config user.name") == "Work\n"
    assert found(box, "word") == []


@pytest.mark.parametrize("running", [False, True])
def test_a_later_entry_of_path_is_opened_too(box, running):
    write_tree(box.home, {".tool/bin/a": "echo word\n", ".tool/login": "word\n"})
    (box.home / ".tool/bin/a").chmod(0o755)
    if running:
        box.cli("start", "-s", "s")
    assert found(box, "word") == []
    assert box.inside("a", env={"PATH": f"{box.home}/.tool/bin:{box.env['PATH']}"}) == "word\n"
    assert found(box, "word") == [".tool/bin/a"]


@pytest.mark.parametrize("running", [False, True])
def test_a_committed_tool_stays_in_its_session_and_a_later_login_out(box, running):
    if running:
        box.cli("start", "-s", "s")
    box.run("mkdir -p ~/.tool/{lib,v1}; cd ~/.tool; echo echo word | tee lib/x v1/run config\n"
            "chmod +x v1/run")
    box.cli("commit", "--outside", "--allow-risky")
    assert box.inside("~/.tool/v1/run") == "word\n"
    assert found(box, "word") == [".tool/config", ".tool/lib/x", ".tool/v1/run"]
    box.cli("stop")
    box.host("cd ~/.tool; echo token: hunter2 | tee -a config login")
    assert found(box, "hunter") == [] and found(box, "word", session="other") == []


def test_what_another_project_has_committed_does_not_look_deleted(box):
    names = [".env.test", "a/test.key", "edited.env"]
    write_tree(box.home / "other", dict.fromkeys(names, "word\n"))
    write_tree(box.home / "crypt", {".env": "word\n", ".gitattributes": ".env filter=crypt\n"})
    box.host("for d in other crypt; do cd ~/$d; git init -q; git add -A; git commit -qm a; done\n"
             "cd ~/other; echo hunter2 | tee edited.env .env")
    box.cli("start", "-s", "s")
    assert box.inside("git -C ~/other status -s") == " D edited.env\n"
    assert box.inside("cd; cat other/.env.test other/.env crypt/.env || true") == "word\n"
    box.host("echo hunter2 >>~/other/.env.test")
    box.run("cat ~/other/.env.test", status=1)
    box.run("echo own >>~/other/a/test.key")
    box.cli("policy", "--show", "~/other/a")
    assert str(box.home / "other/a/test.key") in box.changes()
    box.cli("commit", "--outside", "--allow-risky", status=None)
    assert (box.home / "other/a/test.key").read_text() == "word\n"


def test_a_home_that_is_the_workspace_has_its_repository(box):
    write_tree(box.home, {".toolrc": "a\n", ".tool/token": "word\n"})
    box.host("cd; git init -q; git add .toolrc; git commit -qm first")
    script = "git log --format=%s; git status -suno; grep -rl word .tool || true"
    assert box.inside(script, cwd=box.home) == "first\n"
    box.run("test ! -e ~/.git; test ! -e ~/.toolrc", "-C", box.outside, session="elsewhere")


def test_advice_names_a_file_and_never_the_directory_with_the_login(box):
    write_tree(box.home, {".fly/bin/fly": "", ".fly/config.yml": ""})
    box.run("ls ~/.fly ~/.fly/bin || ~/.fly/bin/fly", status=127)
    events = map(json.loads, box.cli("log", "--denied", "--json").stdout.splitlines())
    assert [event["remedy"]["target"] for event in events if event["remedy"]] == [
        str(box.home / ".fly/bin/fly")]


def test_a_nested_repository_with_a_credential_can_be_deleted(box):
    box.host("git init -q lib; git -C lib remote add origin https://u:hunter2@r.test/")
    box.run("rm -rf lib")
    assert "hunter2" not in box.inside("scratchfs diff lib/.git/config || true")
    box.cli("commit", "lib")
    assert not (box.workspace / "lib").exists()
    box.cli("undo")
    assert "hunter2" in (box.workspace / "lib/.git/config").read_text()
    assert "hunter2" not in box.inside("cat lib/.git/config || true")
