"""The shipped profiles. test_agents.py runs the agents themselves."""

import functools
import json
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from support import write_tree
from support.network import Network

# The login, a transcript, and settings that can name a command.
AGENTS = {
    "claude": (".claude/.credentials.json", ".claude/projects/p/t.jsonl",
               (".claude.json", ".claude/settings.json")),
    "codex": (".codex/auth.json", ".codex/sessions/2030/t.jsonl", (".codex/config.toml",)),
    "gemini": (".gemini/oauth_creds.json", ".gemini/tmp/p/chats/t.json",
               (".gemini/settings.json",)),
}


def rules(box, key, **options):
    return {s["value"] for s in box.json("policy", **options)["settings"] if s["key"] == key}


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("logged_in, flags", [
    (False, ()), (True, ("--mode", "direct")), (True, ("--write", "~"))])
def test_logins_and_transcripts_pass_and_settings_do_not(box, name, logged_in, flags):
    login, transcript, settings = AGENTS[name]
    others = [AGENTS[other][0] for other in AGENTS if other != name]
    write_tree(box.home, {path: "old\n" for path in others + [login] * logged_in})
    box.run(f"""cd; mkdir -p $(dirname {transcript}); echo said > {transcript}
        for f in {login} {' '.join(settings)}; do echo new > $f.tmp.1; mv $f.tmp.1 $f; done
        for f in {' '.join(others)}; do test ! -e $f; done""", "--profile", name, *flags)

    risks = {change["path"]: change["risks"] for change in box.json("status")["changes"]}
    assert all(risks[str(box.home / path)] for path in settings)
    box.cli("discard", "--purge", "-s", "s")
    assert (box.home / login).read_text() == "new\n"
    assert (box.home / transcript).read_text() == "said\n"
    assert not any((box.home / path).exists() for path in settings)


def test_an_agent_gets_its_key_and_hosts_and_no_others(box):
    env = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}
    assert box.inside("echo $ANTHROPIC_API_KEY-$OPENAI_API_KEY", "--profile", "claude",
                      "--hide", "~", env=env) == "scratchfs-ANTHROPIC_API_KEY-placeholder-\n"
    box.cli("check", "connect", "api.anthropic.com")
    box.cli("check", "connect", "api.openai.com", status=1)


def test_aiders_history_passes_and_the_project_does_not(box):
    box.run("echo said >> .aider.chat.history.md; touch f ~/.aider.conf.yml", "--profile", "aider")
    assert [path.name for path in box.workspace.iterdir()] == [".aider.chat.history.md"]
    assert not (box.home / ".aider.conf.yml").exists()


def test_a_project_cannot_point_a_profiles_grant_at_another_of_its_files(box):
    box.git_init()
    (box.workspace / ".aider.input.history").symlink_to(".git/config")
    assert "symlink" in box.run("true", "--profile", "aider", status=125).stderr


def test_a_known_agent_without_its_profile_is_told_the_flag_first(box):
    box.host("printf '#!/bin/sh\\necho running >&2' > codex; chmod +x codex")
    assert box.cli("run", "--", "./codex").stderr.splitlines()[:2] == [
        "scratchfs: add --profile codex, or codex will find neither its login nor its API",
        "running"]
    assert "--profile" not in box.cli("run", "--profile", "codex", "--", "./codex").stderr


def test_install_allows_the_users_registries_and_never_the_projects(box):
    write_tree(box.home, {
        ".npmrc": "registry=https://ana:pw@npm.test/\n@corp:registry=http://10.1.2.3:81/\n",
        ".config/pip/pip.conf": "[global]\nextra-index-url =\n  http://pip.test/simple\n",
        "work/.npmrc": "registry=https://project.test/\n"})
    box.run("true", "--profile", "install", env={
        "GOPROXY": "https://go.test,direct",
        "YARN_REGISTRY": "https://yarn.test,https://registry.yarnpkg.com",
        "NPM_CONFIG_GLOBALCONFIG": box.workspace / ".npmrc", "npm_lifecycle_event": "test",
        "npm_config_registry": "https://project.test/"})
    allowed = rules(box, "allow")
    assert {"npm.test:443", "10.1.2.3:81", "pip.test:80", "go.test:443"} <= allowed
    assert {"index.crates.io", "yarn.test:443", "registry.yarnpkg.com"} <= allowed
    assert not {"project.test:443", "registry.npmjs.org", "proxy.golang.org"} & allowed


def test_install_reaches_a_mirror_with_the_credentials_removed(box):
    write_tree(box.outside, {"package": "contents"})
    server = HTTPServer(("127.0.0.1", 0),
                        functools.partial(SimpleHTTPRequestHandler, directory=box.outside))
    threading.Thread(target=server.handle_request, daemon=True).start()
    host = f"127.0.0.1:{server.server_port}"
    original = f"registry=http://{host}/\n//other.test/:_authToken=secret\n"
    write_tree(box.home, {".npmrc": original})
    fetch = f"curl -sS http://{host}/package"
    with server:
        box.run(fetch, session="plain", status=7)
        assert box.inside(f"cat ~/.npmrc; {fetch}", "--profile", "install") == (
            f"registry=http://{host}/\ncontents")

    assert "secret" not in box.run("rm ~/.npmrc; cat ~/.npmrc", status=None).stdout
    assert box.changes() == {} and (box.home / ".npmrc").read_text() == original
    box.run("test ! -e ~/.npmrc", "--profile", "install", "--hide", "~/.npmrc", session="hidden")


def test_files_that_builds_need_lose_only_their_credentials(box):
    clean = {
        ".gemrc": "---\n:sources:\n- https://10.1.2.3/\n",
        ".cargo/config.toml": '[registry]\nglobal-credential-providers = [\n  "cargo:token",\n]\n'
                              '[registries.token-shop]\nindex = "sparse+https://10.1.2.3/"\n',
        ".config/go/env": "GOPROXY=https://10.1.2.3\n"}
    show = f"cd; cat {' '.join(clean)}"
    write_tree(box.home, clean)
    assert box.inside(show, session="clean") == "".join(clean.values())

    secret = {name: text.replace("://", "://ana:hunter2@") for name, text in clean.items()}
    secret[".cargo/config.toml"] = (
        clean[".cargo/config.toml"] + 'token = "hunter2"\nb = { token = "hunter2" }\n')
    write_tree(box.home, secret)
    assert box.inside(show) == "".join(clean.values())


def test_check_knows_a_presented_file(box):
    write_tree(box.home, {".npmrc": "_auth=secret\n", ".pypirc": ""})
    box.run("cat ~/.npmrc")
    said = box.json("check", "read", "~/.npmrc")
    assert said["route"] == "presented"
    assert json.loads(box.inside("scratchfs check --json read ~/.npmrc")) == said
    assert box.json("check", "write", "~/.npmrc")["route"] == "layer"
    assert box.json("check", "read", "~/.pypirc", status=1)["route"] == "hidden"


def test_showing_the_real_configuration_replaces_the_presented_one(box):
    write_tree(box.home, {".npmrc": "_auth=secret\n"})
    box.cli("start", "-s", "s", "--profile", "install")
    assert box.inside("cat ~/.npmrc") == ""
    box.cli("policy", "--show", "~/.npmrc")
    assert box.inside("cat ~/.npmrc") == "_auth=secret\n"


def test_install_opens_a_mirrors_private_or_reserved_address_and_no_other_kind(box):
    network = Network(box.outside)
    try:
        network.admit(box)
        write_tree(box.home, {".npmrc": "registry=http://private.test:7000/\n"
                                        "@a:registry=http://link-local.test:7000/\n"
                                        "@b:registry=http://reserved.test:7000/\n"})
        greet = "exec 3<>/dev/tcp/%s/7000"
        for name in ("private", "reserved"):
            box.run(greet % f"{name}.test", "--allow", f"{name}.test:7000", session=name, status=1)
            box.run(greet % f"{name}.test", "--profile", "install")
        box.run(greet % "link-local.test", status=1)
    finally:
        network.close()


def test_install_keeps_the_public_registry_beside_a_scoped_one(box):
    write_tree(box.home, {
        ".yarnrc.yml": 'npmScopes:\n  a:\n    npmRegistryServer: "https://scoped.test"\n',
        ".config/pnpm/auth.ini": "@b:registry=https://pnpm.test/\n//pnpm.test/:_authToken=t\n"})
    box.run("true", "--profile", "install", env={"GOPROXY": None, "YARN_REGISTRY": None,
                                                 "YARN_NPM_REGISTRY_SERVER": None})
    assert {"scoped.test:443", "registry.yarnpkg.com", "pnpm.test:443"} <= rules(box, "allow")
    assert [rule.partition("@")[2] for rule in rules(box, "secret")
            if "login" in rule] == ["pnpm.test:443"]


@pytest.mark.root_only
def test_install_reads_apts_list_of_mirrors(box):
    write_tree(box.outside, {"mirrors": "# http://old.test/\nhttp://mirror.test/d\tpriority:1\n",
                             "apt/sources.list": f"deb mirror+file:{box.outside}/mirrors a main\n"})
    box.mount(box.top / "/etc/apt", "--bind", box.outside / "apt")
    box.run("true", "--profile", "install")
    assert {rule for rule in rules(box, "allow") if ".test" in rule} == {"mirror.test:80"}


class Registry(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.command, self.headers["Authorization"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"name": "p", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": '
                         b'{"name": "p", "version": "1.2.3"}}}')

    do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("written", ["hunter2-hunter2", "${MY_TOKEN}"])
def test_install_downloads_with_a_login_that_it_never_holds(box, registry, written):
    host = registry.host
    write_tree(box.home, {
        ".npmrc": f"registry=http://{host}/\n//{host}/:_authToken={written}\n",
        ".config/pip/pip.conf": f"[global]\nindex-url = http://ana:hunter%402@{host}/simple\n"})
    said = box.inside(f"""env; cat ~/.npmrc ~/.config/pip/pip.conf
        token=$(sed -n 's/.*_authToken=//p' ~/.npmrc)
        for verb in GET PUT; do curl -s -X $verb -H "Authorization: Bearer $token" {host}; done
        curl -s $(sed -n 's/index-url = //p' ~/.config/pip/pip.conf)""",
                      "--profile", "install", env={"MY_TOKEN": "hunter2-hunter2"})
    assert "hunter" not in said
    assert registry.seen[::2] == [("GET", "Bearer hunter2-hunter2"),
                                  ("GET", "Basic YW5hOmh1bnRlckAy")]
    assert "placeholder" in registry.seen[1][1]
    box.exec(["grep", "-rl", "hunter", box.store], status=1)


YARN = "$(sed -n 's/.*npmAuth[a-zA-Z]*: *//p' ~/.yarnrc.yml | tr -d '\"')"
CARGO = "$CARGO_REGISTRIES_MY_SHOP_TOKEN"


@pytest.mark.parametrize("files, placeholder, sent", [
    ({".yarnrc.yml": 'npmAuthToken: "hunter2"\r\nnpmRegistryServer: "URL"\r\n'}, YARN, "hunter2"),
    ({".yarnrc.yml": "npmScopes:\n  a:\n    npmRegistryServer: https://10.1.2.3\n  b:\n"
      "    npmAuthToken: ${MY_TOKEN:-}\n\n    npmRegistryServer: URL\n"}, YARN, "hunter3"),
    ({".yarnrc.yml": "npmRegistryServer: URL\nnpmRegistries:\n  URL:\n"
      "    npmAuthIdent: a:hunter2\n"}, YARN, "YTpodW50ZXIy"),
    ({".cargo/config.toml": '[registries.my-shop]\nindex = "sparse+URL/"\n',
      ".cargo/credentials.toml": '[registries.other]\ntoken = "no"\n'
      '[registries.my-shop]\ntoken = "Bearer hunter2"\n'}, CARGO, "Bearer hunter2"),
    ({".cargo/config.toml": "[registries]\nmy-shop = { index = 'sparse+URL/', token = 'hunter2' }"},
     CARGO, "hunter2")])
def test_install_lends_yarns_and_cargos_tokens(box, registry, files, placeholder, sent):
    write_tree(box.home, {name: text.replace("URL", f"http://{registry.host}")
                          for name, text in files.items()})
    said = box.inside(f"""env; cat ~/.yarnrc.yml ~/.cargo/* || true
        curl -sH "Authorization: {placeholder}" {registry.host}""", "--profile", "install",
                      env={"MY_TOKEN": "hunter3", "YARN_NPM_REGISTRY_SERVER": None})
    assert "hunter" not in said and registry.seen == [("GET", sent)]


def test_gos_storage_serves_only_the_proxys_folder(box, registry):
    write_tree(box.home, {"bin/go": "", ".config/scratchfs/profiles/mock.ini":
                          f"secret = registry_folder@{registry.host}\n"})
    (box.home / "bin/go").chmod(0o755)
    for path, expected in ((box.home / "bin", 1), (box.outside, 0)):
        said = box.json("policy", "--profile", "install", env={"PATH": path, "GOPROXY": None})
        assert [rule["key"] for rule in said["settings"]
                if "storage." in rule["value"]] == ["secret", "allow"] * expected

    folder = f"{registry.host}/proxy-golang-org-prod"
    tries = {f"{folder}/a.zip?b": 200, f"{folder}-2/a": 403, f"{folder}/../b/a": 403,
             f"{folder}/%2E%2E/b": 403, f"-T /dev/null {folder}/a": 403,
             f"-H Host:b.test {folder}/a": 403}
    script = "\n".join(f"curl -so /dev/null --path-as-is -w '%{{http_code}} ' {words}"
                       for words in tries)
    assert box.inside(script, "--profile", "mock").split() == [str(n) for n in tries.values()]
    assert len(registry.seen) == 1
    box.cli("allow", registry.host)
    assert box.inside(script).split() == ["200"] * len(tries)


def test_on_the_hosts_network_a_profiles_key_is_passed_and_a_secret_refused(box):
    env = {"ANTHROPIC_API_KEY": "real"}
    assert box.inside("echo $ANTHROPIC_API_KEY", "--profile", "claude", "--net", "host",
                      env=env) == "real\n"
    assert "--env" in box.run("true", "--secret", "K@a.test", "--net", "host", session="t",
                              status=125).stderr
