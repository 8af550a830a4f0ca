"""--secret and --ssh-agent: keys that are used and never held. No network here has a way out."""

import base64
import hashlib
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from support import mock_api, wait_for, write_tree
from support.mock_api import BLOB, KEY
from support.mock_hosts import API_PORT, PROXY_PORT, PUBLIC
from support.network import Network

HOST = f"site.test:{API_PORT}"
URL = f"https://{HOST}"
SECRET = ("--secret", f"TOKEN@{HOST}")
CURL = 'curl -sS -m 30 -H "Authorization: Bearer $TOKEN"'
STATUS = f"{CURL} -o /dev/null -w '%{{http_code}}\\n'"
MASKED = "*" * len(KEY)


@pytest.fixture(scope="module")
def network():
    network = Network(Path(tempfile.mkdtemp(dir=os.environ["E2E_DIR"])))
    yield network
    network.close()


class Api:
    def __init__(self, box, name, *arguments, **options):
        self.directory = box.top / name
        self.directory.mkdir()
        (self.directory / "requests").touch()
        server = box.popen(["env", "--chdir", self.directory, sys.executable, mock_api.__file__,
                            *arguments], **{"env": {"HOME": "/"}, **options})
        assert server.stdout.readline() == "ready\n"

    def requests(self):
        return [json.loads(line) for line in (self.directory / "requests").read_text().splitlines()]

    def saw_key(self):
        return KEY in (self.directory / "requests").read_text()


@pytest.fixture
def api(box, network):
    network.admit(box)
    box.env.update(TOKEN=KEY, SSL_CERT_FILE=str(network.certificate))
    return Api(box, "api", PUBLIC, API_PORT, network.certificate, network.key)


def log(box):
    return box.cli("log", "-s", "s").stdout


def test_each_client_is_let_in_unchanged(box, api):
    box.write({"get.js": f"""
        const headers = {{ "x-api-key": process.env.TOKEN }};
        fetch("{URL}/", {{ headers }}).then(reply => reply.text()).then(console.log)""",
               "get.py": f"""if True:
        import os, ssl, urllib.request as web
        strict = ssl.create_default_context()
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        request = web.Request("{URL}/", headers={{"X-Api-Key": os.environ["TOKEN"]}})
        print(web.urlopen(request, context=strict).read().decode())"""})
    got = box.inside(f"""{CURL} {URL}/; curl -sSu "me:$TOKEN" {URL}/; node get.js; python3 get.py
        env -i {CURL} {URL}/; curl -sS {URL}/""", *SECRET)
    assert got.split() == ["welcome"] * 5 + ["who", "are", "you"]


def test_git_clones_and_pushes_with_basic(box, api):
    box.git_init({"f": "one\n"})
    box.host(f"git clone -q --bare . {api.directory}/r.git")
    box.inside(f"""git clone -q "https://me:$TOKEN@{HOST}/git/r.git" copy; cd copy
        head -c 2M /dev/urandom >large; git add large; git commit -qm large
        git push -q""", *SECRET)
    assert box.host(f"git -C {api.directory}/r.git log --format=%s") == "large\nstart\n"


@pytest.mark.plain_only
def test_npm_installs_from_a_private_registry(box, api):
    (api.directory / "package").mkdir()
    (api.directory / "package/package.json").write_text('{"name": "mine", "version": "1.0.0"}')
    box.host(f"cd {api.directory}; tar czf mine.tgz package")
    digest = hashlib.sha1((api.directory / "mine.tgz").read_bytes()).hexdigest()
    (api.directory / "mine").write_text(json.dumps({
        "name": "mine", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {
            "name": "mine", "version": "1.0.0",
            "dist": {"tarball": f"{URL}/files/mine.tgz", "shasum": digest}}}}))
    box.write({"package.json": "{}",
               ".npmrc": f"registry={URL}/files/\n//{HOST}/files/:_authToken=${{TOKEN}}\n"})
    got = box.inside("npm install -s --no-audit --no-update-notifier mine; ls node_modules",
                     *SECRET)
    assert got == "mine\n"


def test_the_value_is_nowhere_inside_nor_in_the_store(box, api):
    box.cli("start", "-s", "s", *SECRET)
    # The caller's shell has put the real value into the arguments.
    got = box.inside(f"""curl -sS -H 'Authorization: Bearer {KEY}' {URL}/; echo '{KEY}' >typed
        env; cat typed /proc/[0-9]*/{{environ,cmdline}} /run/scratchfs/* 2>/dev/null || :""")
    assert got.startswith("welcome\n") and "TOKEN=scratchfs-TOKEN-placeholder" in got
    assert KEY not in got and "PRIVATE KEY" not in got
    assert box.changes() == {"typed": "added"}
    box.cli("stop", "-s", "s")
    assert box.exec(["grep", "-rlF", KEY, box.store], status=1).stdout == ""
    assert box.inside("echo $TOKEN", *SECRET, "--env", "TOKEN", session="real") == f"{KEY}\n"


@pytest.mark.parametrize("form", ["whole", "bytes", "gzip", "close"])
def test_an_echo_is_masked(box, api, form):
    """KY3"""
    got = box.inside(f'{CURL} -i {URL}/echo/{form}; curl -sSiu "me:$TOKEN" {URL}/echo/{form}',
                     *SECRET)
    assert got.count("\nend\n") == 2 and f"Bearer {MASKED}\n" in got
    assert "0123456789" not in got
    for shift in range(3):
        assert base64.b64encode(b"x" * shift + KEY.encode()).decode()[8:-8] not in got


def test_a_reply_that_cannot_be_searched_is_refused(box, api):
    got = box.inside(f"{CURL} --compressed {URL}/echo/br", *SECRET)
    assert got == "scratchfs: a reply came in a form that cannot be searched for secrets\n"
    assert api.requests()[0]["headers"]["Accept-Encoding"] == "gzip"


def test_bodies_arrive_whole_and_a_cut_is_seen(box, api):
    digest = hashlib.sha256(BLOB).hexdigest()
    got = box.inside(f"""{CURL} {URL}/blob | tee blob | sha256sum | cut -c-64
        {CURL} -T blob {URL}/digest; {CURL} -T - {URL}/digest <blob
        {CURL} -I -o /dev/null -o /dev/null -w '%{{num_connects}}\\n' {URL}/blob {URL}/blob
        {CURL} -0 {URL}/echo/bytes | tail -n1; {CURL} {URL}/short || echo " $?" """, *SECRET)
    assert re.fullmatch(rf"({digest}\n){{3}}1\n0\nend\nab (18|56)\n", got)


def test_an_event_arrives_before_the_next_is_sent(box, api):
    got = box.inside(f"""{CURL} -N {URL}/events |
        {{ read line; echo $line; {CURL} {URL}/next; cat; }}""", *SECRET)
    assert got == "data: first\n\ndata: second\n\n"


def test_a_websocket_works_and_is_masked(box, api):
    box.write({"talk.js": f"""
        const headers = {{ "x-api-key": process.env.TOKEN, connection: "upgrade",
            upgrade: "websocket", "sec-websocket-key": "a2V5",
            "sec-websocket-extensions": "permessage-deflate" }};
        require("https").get("{URL}/socket", {{ headers }}).on("upgrade", (_, socket, got) => {{
            socket.write("\\x81\\x82\\0\\0\\0\\0sk", "latin1");
            socket.on("data", more => {{
                got = Buffer.concat([got, more]);
                if (got.toString("latin1").endsWith("\\x02sk"))
                    process.stdout.write(got.toString("hex"), () => process.exit());
            }});
        }})"""})
    masked, frame = MASKED.encode(), mock_api.frame
    assert bytes.fromhex(box.inside("node talk.js", *SECRET)) == (
        frame(0x01, b"x" * 200) + frame(0x89, masked) + frame(0x80, masked + b"!")
        + frame(0x81, b"sk"))
    assert "sec-websocket-extensions" not in api.requests()[0]["headers"]


def test_a_request_for_another_host_carries_no_value(box, api):
    """KY1"""
    forgeries = ["-H 'Host: other.test'", "-H 'Host: site.test:1'", "-H 'Host:'", "-X TRACE",
                 "--request-target https://other.test/", "-H 'Host : other.test'"]
    got = box.inside("".join(f"{STATUS} {forgery} {URL}/\n" for forgery in forgeries) + rf"""
        printf 'GET / HTTP/1.1\r\nHost: {HOST}\r\nHost: other.test\r\nX-Key: %s\r\n\r\n' $TOKEN |
            openssl s_client -quiet -connect {HOST} 2>/dev/null | head -n1 | cut -d' ' -f2
        curl -so /dev/null -A $TOKEN -e $TOKEN -d $TOKEN -H 'Host: other.test' {URL}/$TOKEN
        """, *SECRET)
    assert got.split() == ["421"] * 5 + ["400", "421"]
    assert len(api.requests()) == 1 and not api.saw_key()
    assert "not addressed to the secret's host" in log(box)
    assert box.inside(f"{STATUS} -H 'Host: SITE.test' {URL}/") == "200\n"


def test_a_redirect_carries_only_the_placeholder(box, api, network):
    other = Api(box, "other", PUBLIC, 9443, network.certificate, network.key)
    got = box.inside(f"{STATUS} --location-trusted {URL}/redirect/https://site.test:9443/",
                     *SECRET, "--allow", "site.test:9443")
    assert got == "401\n" and api.saw_key() and not other.saw_key()
    assert other.requests()[0]["headers"]["Authorization"].endswith("placeholder")


def test_each_secret_goes_to_its_own_host_alone(box, api, network):
    other = Api(box, "other", PUBLIC, 9443, network.certificate, network.key)
    box.inside(f'{CURL} -H "X-Second: $SECOND" https://site.test:9443/', *SECRET,
               "--secret", "SECOND@site.test:9443", env={"SECOND": "second-value"})
    assert other.requests()[0]["headers"]["X-Second"] == "second-value" and not other.saw_key()


def test_the_server_is_verified(box, api):
    """KY2, though the client inside would accept anything."""
    untrusted = box.inside(f"{CURL} -k {URL}/", *SECRET, env={"SSL_CERT_FILE": None})
    misnamed = box.inside(f"{CURL} -k https://other.test:{API_PORT}/",
                          "--secret", f"TOKEN@other.test:{API_PORT}", session="misnamed")
    assert "issuer is unknown" in untrusted and "issuer is unknown" in log(box)
    assert "does not match" in misnamed
    assert api.requests() == []


def test_plain_http_is_only_for_a_host_port(box, api):
    remote, local = Api(box, "remote", PUBLIC, 8080), Api(box, "local", "127.0.0.1", 8080)
    got = box.inside(f"""{STATUS} http://site.test:8080/; {STATUS} localhost:8080
        {STATUS} --http2 127.0.0.1:8080""", "--secret", "TOKEN@site.test:8080",
                     "--secret", "TOKEN@localhost:8080")
    assert got.split() == ["403", "200", "200"]
    assert remote.requests() == [] and local.saw_key()


@pytest.mark.root_only
def test_a_host_that_is_in_etc_hosts_gets_the_value(box, api):
    (box.top / "hosts").write_text(f"127.0.0.1 localhost\n{PUBLIC} kept.test Site.test\n")
    box.wrapper += ["unshare", "--mount", "sh", "-ec",
                    f'mount --bind {box.top}/hosts /etc/hosts; exec "$@"', "sh"]
    got = box.inside(f"{CURL} {URL}/; getent hosts kept.test", *SECRET)
    assert got.split() == ["welcome", PUBLIC, "kept.test"]


def test_many_requests_at_once(box, api):
    """Without -k, curl would read all the authorities anew for each connection."""
    got = box.inside(f"{CURL} -km 900 -Z --parallel-max 100 --parallel-immediate '{URL}/[1-300]'",
                     *SECRET)
    assert got == "welcome\n" * 300


def test_the_upstream_proxy_is_used(box, api, network):
    proxy = {"https_proxy": f"http://me:p%40ss@127.0.0.1:{PROXY_PORT}"}
    assert box.inside(f"{CURL} {URL}/", *SECRET, env=proxy) == "welcome\n"
    assert network.events("tunnel") == [HOST]


def test_disallow_cuts_a_stream(box, api):
    box.cli("start", "-s", "s", *SECRET)
    reader = box.spawn("run", "-qs", "s", "--", "sh", "-c", f"{CURL} -N {URL}/events")
    assert reader.stdout.readline() == "data: first\n"
    box.cli("disallow", "-s", "s", HOST)
    assert reader.wait() in (18, 56)


def test_the_helper_starts_with_the_first_value_and_takes_later_ones(box, api):
    box.cli("start", "-s", "s", *SECRET, env={"TOKEN": None})
    said = box.cli("run", "-s", "s", "--", "env", env={"TOKEN": None})
    assert "$TOKEN" in said.stderr and "scratchfs/certificates" not in said.stdout
    daemon, = (pid for pid in box.pids() if "scratchfsd" in Path(f"/proc/{pid}/comm").read_text())
    assert "gnutls" not in Path(f"/proc/{daemon}/maps").read_text()
    assert Path(f"/proc/{daemon}/task/{daemon}/children").read_text().count(" ") == 1

    assert box.inside(f"{STATUS} {URL}/", env={"TOKEN": "an-older-key"}) == "401\n"
    assert box.inside(f"{STATUS} {URL}/", env={"TOKEN": f"\ufeff {KEY} \r\n"}) == "200\n"
    assert box.inside(f"{STATUS} {URL}/", env={"TOKEN": None}) == "200\n"
    refused = box.run("true", env={"TOKEN": "two\r\nHost: lines"}, status=125)
    assert "line break" in refused.stderr and "lines" not in refused.stderr


def test_trust_outlasts_a_restore_and_ends_with_the_secret(box, api):
    system = "/etc/ssl/certs/ca-certificates.crt"
    box.inside("echo 1 >f", *SECRET)
    box.cli("snapshot", "-s", "s", "first")
    box.cli("stop", "-s", "s")
    box.cli("start", "-s", "s")
    box.inside("echo 2 >f")
    box.cli("restore", "-s", "s", "first")
    assert box.inside(f"{CURL} {URL}/") == "welcome\n"
    box.cli("stop", "-s", "s")
    assert box.inside(f"cat {system}", env={"TOKEN": None}) == Path(system).read_text()


@pytest.mark.long
def test_go_is_let_in_unchanged(box, api):
    box.write({"get.go": f"""package main
        import ("io"; "net/http"; "os")
        func main() {{
            request, _ := http.NewRequest("GET", "{URL}/", nil)
            request.SetBasicAuth("me", os.Getenv("TOKEN"))
            reply, err := http.DefaultClient.Do(request)
            if err != nil {{ panic(err) }}
            io.Copy(os.Stdout, reply.Body)
        }}"""})
    box.host("CGO_ENABLED=0 go build get.go", timeout=300)
    assert box.inside("./get", *SECRET) == "welcome\n"


def start_agent(box, path):
    agent = box.popen(["ssh-agent", "-Da", path])
    wait_for(lambda: box.exec(["ssh-add", box.home / ".ssh/id"], env={"SSH_AUTH_SOCK": path},
                              status=None).returncode == 0)
    return agent


def test_the_agent_alone_signs_and_follows_each_login(box):
    box.git_init()
    box.host("""mkdir -m 700 ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id
        git config gpg.format ssh; git config user.signingkey ~/.ssh/id.pub""")
    sign = "git commit -qS --allow-empty -m signed; test ! -e ~/.ssh/id"
    box.cli("start", "-s", "s", "--ssh-agent")
    assert "$SSH_AUTH_SOCK" in box.cli("run", "-s", "s", "true").stderr
    for login in ("first", "second"):
        agent = start_agent(box, box.outside / login)
        box.inside(sign, env={"SSH_AUTH_SOCK": box.outside / login})
        box.run(sign, session="without", env={"SSH_AUTH_SOCK": box.outside / login}, status=128)
        agent.terminate()
        agent.wait()


@pytest.mark.parametrize("linked", [False, True], ids=["plain", "linked"])
def test_the_agent_brings_all_that_sshs_configuration_names_but_private_keys(box, linked):
    box.write({"ssh_config": "Include ~/.aws/credentials\n"})
    ssh = ".dotfiles/ssh" if linked else ".ssh"
    write_tree(box.home, {
        f"{ssh}/config": f"""Include hosts/* "~/.tool/ssh config" {box.workspace}/ssh_config # notes
            Match all
            userknownhostsfile=~/.ssh/trusted""",
        f"{ssh}/hosts/one": "Host one\n HostName first.test\n",
        f"{ssh}/hosts/zz": "# -----BEGIN OPENSSH PRIVATE KEY-----\n",
        ".tool/ssh config": "Include more\n", f"{ssh}/more": "Host two\n HostName second.test\n",
        ".aws/credentials": "", ".tool/token": "",
        **{f"{ssh}/{name}": "" for name in ("trusted", "notes", "id", "id.pub", "keys/work",
                                            "keys/work.pub", "sockets/old")}})
    if linked:
        (box.home / ".ssh").symlink_to(ssh)
    find = "cd; find -H .ssh .tool .aws -type f 2>/dev/null | sort || :"
    assert box.inside(find, session="without") == ""
    assert box.inside(find, "--ssh-agent").splitlines() == [
        ".ssh/config", ".ssh/hosts/one", ".ssh/id.pub", ".ssh/keys/work.pub", ".ssh/more",
        ".ssh/trusted", ".tool/ssh config"]
    box.run("for h in one two; do ssh -F ~/.ssh/config -G $h | grep '^hostname .*test'; done;"
            "touch ~/.ssh/sockets/new")

    # The policy is frozen, so a file that is named later waits for `policy`.
    write_tree(box.home, {".ssh/hosts/new": ""})
    box.run("test ! -e ~/.ssh/hosts/new", "--ssh-agent")
    box.cli("policy", "-s", "s", "--ssh-agent")
    box.run("test -e ~/.ssh/hosts/new")
