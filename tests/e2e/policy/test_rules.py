"""Modes, path rules, default hides and the environment, through real sessions."""

import socket

import pytest
from support import wait_for, write_tree
from support.sessions import settle

SECRETS = [".ssh/id_ed25519", ".gnupg/key", ".aws/credentials", ".kube/config", ".netrc",
           ".docker/config.json", ".git-credentials", ".config/gh/hosts.yml", ".bash_history",
           ".local/share/keyrings/login", ".mozilla/firefox/logins.json", ".codex/auth.json",
           ".claude/.credentials.json", ".gemini/oauth_creds.json", ".cargo/credentials.toml"]


def readable(box, paths, *flags, before="", **options):
    """Those of the paths that a session can read."""
    script = before + "".join(f"\nif cat '{p}' &>/dev/null; then echo '{p}'; fi" for p in paths)
    return box.inside(script, *flags, **options).splitlines()


@pytest.mark.parametrize("mode, written, on_host", [
    ("read-only", "temp", ""),
    ("scratch", "workspace grant temp elsewhere", "grant"),
    ("direct", "workspace grant temp", "workspace grant"),
    ("off", "workspace grant temp elsewhere", "workspace grant temp elsewhere"),
])
def test_each_mode_routes_as_its_row_says(box, mode, written, on_host):
    places = {"workspace": box.workspace, "grant": box.outside, "temp": box.top / "temp",
              "elsewhere": box.home}
    places["temp"].mkdir()
    script = "".join(f"if echo x 2>/dev/null >{path}/f; then echo {name}; fi\n"
                     for name, path in places.items())
    result = box.run(script, "--mode", mode, "--write", box.outside, session=None,
                     env={"TMPDIR": places["temp"]})
    assert result.stdout.split() == written.split()
    assert [name for name, path in places.items() if (path / "f").exists()] == on_host.split()
    assert ("off" in result.stderr) == (mode == "off")


def test_secrets_are_absent_until_shown(box):
    write_tree(box.home, {name: "secret" for name in SECRETS})
    paths = [str(box.home / name) for name in SECRETS]
    assert readable(box, paths) == []
    assert ".ssh" not in box.inside("ls -A ~").split()
    shows = [word for name in SECRETS for word in ("--show", box.home / name)]
    assert readable(box, paths, *shows, session="shown") == paths


def test_secrets_that_variables_move_are_hidden(box):
    names = ("run/bus", "config/gh/hosts.yml", "cache/huggingface/stored_tokens", "kube",
             "cargo/credentials.toml", "cargo/plain")
    write_tree(box.outside, dict.fromkeys(names, ""))
    paths = [f"{box.outside}/{name}" for name in names]
    env = {"XDG_RUNTIME_DIR": box.outside / "run", "XDG_CONFIG_HOME": box.outside / "config",
           "XDG_CACHE_HOME": box.outside / "cache", "CARGO_HOME": box.outside / "cargo",
           "KUBECONFIG": f"/none:{box.outside}/kube"}
    assert readable(box, paths, env=env) == paths[-1:]


@pytest.mark.parametrize("flags", [(), ("--write", "~")])
def test_a_secret_stays_hidden_by_every_way(box, flags):
    write_tree(box.home, {".config/gh/f": "secret", ".config/nvim/f": "plain"})

    def ways(name):
        return [f"../work/../.config/{name}/f", f"link-{name}/f",
                f"/proc/self/root{box.home}/.config/{name}/f",
                f"/proc/self/cwd/../.config/{name}/f"]

    links = "ln -s ~/.config/gh link-gh; ln -s ~/.config/nvim link-nvim"
    assert readable(box, ways("gh") + ways("nvim"), *flags, before=links) == ways("nvim")
    assert readable(box, ["../moved/gh/f", "../moved/nvim/f"], *flags,
                    before="mv ~/.config ~/moved 2>/dev/null || true") == ["../moved/nvim/f"]
    assert (box.home / ".config/gh/f").read_text() == "secret"


def test_linked_dotfiles_are_hidden_at_their_targets(box):
    write_tree(box.outside, {"aws/credentials": "", "id": "", "plain": ""})
    (box.home / ".aws").symlink_to(box.outside / "aws")
    (box.home / ".ssh").mkdir()
    (box.home / ".ssh/id").symlink_to(box.outside / "id")
    (box.home / ".bash_history").symlink_to("/dev/null")
    paths = [str(box.outside / "aws/credentials"), str(box.outside / "id"),
             str(box.home / ".aws/credentials"), str(box.home / ".ssh/id")]
    assert readable(box, paths) == []
    assert readable(box, paths, "--show", "~/.aws", "--show", "~/.ssh", session="shown") == paths


def test_a_linked_directory_of_keys_is_hidden_unless_it_is_public(box):
    write_tree(box.outside, {"keys/id": "", "themes/f": ""})
    box.host(f"mkdir ~/.gnupg; chmod 700 ~ {box.outside}/keys; chmod 755 {box.outside}/themes\n"
             f"ln -s ~ {box.outside}/* ~/.gnupg; touch ~/notes")
    paths = [f"{box.outside}/keys/id", f"{box.outside}/themes/f", f"{box.home}/notes"]
    assert readable(box, paths) == paths[1:]
    assert readable(box, paths, "--show", "~/.gnupg", session="shown") == paths


@pytest.mark.root_only
def test_a_second_mount_reveals_nothing(box):
    write_tree(box.home, {".ssh/keys/id": "", "plain": "", "work/a/.env": "", "work/a/f": ""})
    box.mount(box.outside / "home", "--bind", box.home)
    box.mount(box.outside / "keys", "--bind", box.home / ".ssh/keys")
    box.mount(box.outside / "a", "--bind", box.workspace / "a")
    hidden = [f"{box.outside}/{name}" for name in ("home/.ssh/keys/id", "keys/id", "a/.env")]
    plain = [f"{box.outside}/{name}" for name in ("home/plain", "a/f")]
    box.cli("start", "-s", "s", "--hide", "*/.env", "--write", box.outside)
    assert readable(box, hidden + plain) == plain

    box.run(f"echo x > {box.outside}/home/work/new; ! ls {box.outside}/home/.local/state/scratchfs")
    assert not (box.workspace / "new").exists()

    box.mount(box.top / "late", "--bind", box.home)
    late = [f"{box.top}/late/.ssh/keys/id", f"{box.top}/late/plain"]
    wait_for(lambda: readable(box, late) == late[1:])


@pytest.mark.root_only
def test_windows_homes_are_covered_under_wsl(box):
    box.mount_tmpfs(box.top / "/mnt")
    write_tree(box.top / "/mnt/c/Users/Ana", {".ssh/id": "", "AppData/x": "", "notes": ""})
    paths = [f"/mnt/c/Users/Ana/{name}" for name in (".ssh/id", "AppData/x", "notes")]
    assert readable(box, paths) == paths[-1:]


def test_hiding_home_leaves_the_workspace(box):
    write_tree(box.home, {"notes": "", "work/f": "kept\n"})
    assert box.inside("ls -A ~; cat f; echo x > g", "--hide", "~") == "work\nkept\n"
    assert box.changes() == {"g": "added"}
    assert "notes" in box.inside("ls -A ~", session="open")


def test_globs_beat_grants(box):
    write_tree(box.outside, {"a/.env.local": "", "a/x.lock": "old", "a/f": ""})
    box.write({".env": "", ".env.example": ""})
    flags = ("--write", box.outside, "--hide", "**/.env*", "--protect", "**/*.lock",
             "--show", ".env.example")
    listing = box.inside(f"ls -A; cd {box.outside}/a; ls -A; echo new > f\n"
                         "if echo new > x.lock || rm x.lock || touch .env; then exit 1; fi", *flags)
    assert listing.split() == [".env.example", "f", "x.lock"]
    assert (box.outside / "a/x.lock").read_text() == "old"
    assert (box.outside / "a/f").read_text() == "new\n"


def test_a_rule_may_name_a_symlink_a_missing_path_or_brackets(box):
    box.write({"real": "", "guarded": "old", "[id]/f": "", "plain": ""})
    box.host("ln -s real hidden-link; ln -s guarded link; ln -s loop loop")
    flags = ("--hide", "hidden-link", "--protect", "link", "--hide", "later", "--hide", "loop",
             "--protect", "new/deep", "--hide", "[id]")
    assert box.inside("ls", *flags).split() == ["guarded", "link", "plain"]
    box.write({"later": ""})
    box.run("mkdir new; echo x > plain\n"
            "if cat later || echo x > guarded || rm link || mkdir new/deep; then exit 1; fi")


@pytest.mark.parametrize("flags, words", [
    (("--hide", "/proc/cpuinfo"), "cannot enforce"),
    (("--protect", "/dev/shm"), "cannot enforce"),
    (("--hide", "."), "--show"),
    (("--write", "."), "--mode direct"),
    (("--write", "~/.ssh/x"), "--show"),
    (("--write", "no/such/dir"), "cannot grant"),
    (("--show", "~/.local/state/scratchfs"), "store"),
    (("--socket", "/etc/passwd"), "not a socket"),
    (("--hide", "*/../x"), "after a wildcard"),
    (("--hide", ""), "empty"),
])
def test_a_rule_that_cannot_hold_stops_the_run(box, flags, words):
    result = box.run("echo started", *flags, status=125)
    assert words in result.stderr and result.stdout == ""
    assert box.json("list", "--all")["sessions"] == []


def test_a_socket_is_dead_until_named(box):
    connect = (f"python3 -c \"import socket; socket.socket(socket.AF_UNIX)"
               f".connect('{box.outside}/a.sock')\"")
    env = {"XDG_RUNTIME_DIR": box.outside}
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.outside / "a.sock"))
        server.listen()
        box.run(connect, status=1)
        box.run(connect, "--socket", box.outside / "*.sock", session="named", env=env)


def test_the_environment_is_an_allow_list(box):
    env = {"CFLAGS": "-O2", "DATABASE_URL": "x", "SSH_AUTH_SOCK": "x", "CARGO_REGISTRY_TOKEN": "x",
           "PIP_INDEX_URL": "https://ana:pw@mirror/simple", "https_proxy": "http://proxy:3128",
           "PIP_PROXY": "ana:pw@proxy:3128", "NAMED": "first-value", "MY_A": "a"}
    flags = ("--env", "NAMED", "--env", "MY_*", "--env", "GIVEN=given-value")
    seen = dict(line.split("=", 1) for line in box.inside("env", *flags, env=env).splitlines())
    assert {name: seen[name] for name in (*env, "GIVEN", "SCRATCHFS_SESSION") if name in seen} == {
        "CFLAGS": "-O2", "PIP_INDEX_URL": "https://mirror/simple", "NAMED": "first-value",
        "PIP_PROXY": "proxy:3128", "MY_A": "a", "GIVEN": "given-value", "SCRATCHFS_SESSION": "s"}

    assert box.inside("echo $NAMED-$GIVEN", env={"NAMED": "second"}) == "second-\n"
    settle(box)
    box.exec(["grep", "-rlE", "first-value|given-value", box.store], status=1)
    assert box.inside("echo $https_proxy", "--net", "host", session="h", env=env) != "\n"
