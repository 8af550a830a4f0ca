"""Real toolchains, installed in the home directory, work in a session with no flags.

    micromamba create -p "$PWD/build-toolchains" -c conda-forge uv fnm micromamba
    npm install --prefix build-toolchains/npm pnpm@9 playwright-core
    ln -s "$(command -v rustup)" build-toolchains/bin/; ln -s "$(rustc --print sysroot)" \
        build-toolchains/rust
    ./dev e2e user --long tests/e2e/policy/test_toolchains.py
"""

import shutil

import pytest
from support import CHECKOUT, write_tree

TOOLS = CHECKOUT / "build-toolchains"
MODULES = TOOLS / "npm/node_modules"

pytestmark = [pytest.mark.long,
              pytest.mark.skipif(not TOOLS.exists(), reason="see the top of this file")]


def install(box, name, directory):
    (box.home / directory).mkdir(parents=True, exist_ok=True)
    shutil.copy(TOOLS / "bin" / name, box.home / directory)
    box.env["PATH"] = f"{box.home / directory}:{box.env['PATH']}"


def works(box, script):
    """The output of a script that was refused nothing."""
    said = box.inside(script, timeout=300)
    assert box.cli("log", "--denied").stdout == ""
    return said


def test_rustup_and_cargo(box):
    install(box, "rustup", ".cargo/bin")
    box.host(f"cd ~/.cargo/bin; ln -s rustup cargo; ln -s rustup rustc\n"
             f"rustup toolchain link mine {TOOLS}/rust; rustup default mine")
    write_tree(box.home, {".cargo/config.toml": '[alias]\ngo = "run -q --offline"\n'
                                                '[registry]\ntoken = "hunter2"\n'})
    assert works(box, "cargo init -q --name a --vcs none; cargo go") == "Hello, world!\n"


def test_fnm(box):
    install(box, "fnm", ".local/share/fnm")
    box.env["XDG_RUNTIME_DIR"] = str(box.outside)
    node = box.home / ".local/share/fnm/node-versions/v9.9.9/installation/bin/node"
    write_tree(node.parent, {"node": "#!/bin/sh\necho chosen\n"})
    node.chmod(0o755)
    shell = 'eval "$(fnm env --shell bash)"; fnm use 9.9.9 >/dev/null; '
    assert box.host(shell + "scratchfs run -q -- node") == "chosen\n"
    assert box.inside(shell + "node") == "chosen\n"


def test_pnpm_keeps_the_users_safety_setting(box):
    shutil.copytree(MODULES / "pnpm", box.home / ".local/share/pnpm/tool")
    box.env["PATH"] = f"{box.home}/.local/share/pnpm:{box.env['PATH']}"
    (box.home / ".local/share/pnpm/pnpm").symlink_to("tool/bin/pnpm.cjs")
    write_tree(box.home, {".npmrc": "ignore-scripts=true\n//r.test/:_authToken=hunter2\n"})
    box.write({"package.json": '{"scripts": {"postinstall": "touch ran"}}',
               "p/package.json": '{"name": "p", "version": "1.0.0"}',
               "p/index.js": "console.log(1)"})
    script = "(cd p; pnpm pack; cd ..; pnpm add --offline ./p/*.tgz; pnpm i --offline) >&2; "
    assert works(box, script + "node -e 'require(\"p\")'; test ! -e ran") == "1\n"
    box.run("rm ~/.npmrc; pnpm i --offline --force; test -e ran")


def test_uv(box):
    install(box, "uv", ".local/bin")
    write_tree(box.home, {".config/uv/uv.toml": 'offline = true\ncache-dir = "/tmp/uv-mine"\n'
                                                'index-url = "https://u:hunter2@r.test/"\n'})
    script = "uv venv -q; uv run python -c 'print(1)'; uv cache dir"
    assert works(box, script) == "1\n/tmp/uv-mine\n"


def test_conda(box):
    install(box, "micromamba", ".local/bin")
    box.env["MAMBA_ROOT_PREFIX"] = str(box.home / ".envs")
    write_tree(box.home, {".condarc": "offline: true\nchannels:\n  - https://r.test/t/hunter2/c\n"})
    box.host("micromamba create -qy --offline -n mine")
    said = works(box, "micromamba run -n mine printenv CONDA_PREFIX; micromamba config list")
    assert f"{box.home}/.envs/envs/mine" in said and "offline: true" in said
    assert "hunter2" not in said


def test_go(box):
    box.host("go env -w GOFLAGS=-trimpath GOPROXY=https://u:hunter2@r.test")
    box.write({"go.mod": "module a\n", "a.go": 'package main\nfunc main() { println("ran") }\n'})
    assert works(box, "go run . 2>&1; go env GOFLAGS GOPROXY") == "ran\n-trimpath\nhttps://r.test\n"


def test_maven(box):
    write_tree(box.home, {".m2/settings.xml": """<settings><offline>true</offline>
        <localRepository>/tmp/mine</localRepository><servers><server>
        <id>a</id><username>u</username><password>hunter2</password></server></servers>
        </settings>"""})
    box.write({"pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>"
                          "<artifactId>a</artifactId><version>1</version></project>"})
    said = works(box, f"MAVEN_OPTS=-Duser.home={box.home} mvn -B -X validate")
    assert "BUILD SUCCESS" in said and "local repository at /tmp/mine" in said


def test_playwright(box):
    chromium = f"require('{MODULES}/playwright-core').chromium"
    box.host(f"""path=$(node -p "{chromium}.executablePath()")
        mkdir -p "$(dirname "$path")"; ln -s /usr/bin/chromium "$path" """)
    box.write({"a.js": f"""(async () => {{
        const browser = await {chromium}.launch({{channel: 'chromium'}});
        console.log(await (await browser.newPage()).evaluate('1 + 1'));
        await browser.close() }})()"""})
    assert box.inside("node a.js", timeout=300) == "2\n"
