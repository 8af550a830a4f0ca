"""--root for an ordinary user."""

import os

import pytest

pytestmark = pytest.mark.user_only

PACKAGE = {
    "DEBIAN/control": "Package: scratchfs-sample\nVersion: 1\nArchitecture: all\n"
                      "Maintainer: Test <test@example.org>\nDescription: a sample\n",
    "DEBIAN/postinst": "#!/bin/sh -e\n"
                       "install -d -o daemon -g adm /var/lib/scratchfs-sample\n",
    "usr/games/scratchfs-sample": "#!/bin/sh\necho moo\n",
}
MAKE_REPOSITORY = """
chmod +x package/DEBIAN/postinst package/usr/games/*
dpkg-deb -Znone --root-owner-group --build package sample.deb
{ cat package/DEBIAN/control; echo "Filename: sample.deb"; echo "Size: $(wc -c <sample.deb)"
  echo "SHA256: $(sha256sum <sample.deb | cut -d' ' -f1)"; } >Packages
echo "deb [trusted=yes] copy:$PWD ./" >sources.list
"""
INSTALL = """
apt="apt-get -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=-"
$apt update >&2
$apt install -y scratchfs-sample >&2
/usr/games/scratchfs-sample
"""


def test_changes_of_identity_seem_to_work(box):
    script = "touch f; chown 12:34 f; python3 -Sc 'import os; os.setgroups([5]); os.setuid(5)'"
    assert box.inside(f"{script}; id -u; stat -c %u:%g f", "--root") == "0\n0:0\n"
    box.run(script, session="plain", status=1)


def test_what_is_presented_for_root_goes_with_it(box):
    path = "/etc/apt/apt.conf.d/00scratchfs"
    box.run(f"touch f; test -e {path}", "--root")
    box.run(f"test ! -e {path}", env={"SCRATCHFS_ROOT": "no"})
    assert box.changes() == {"f": "added"}


def test_apt_installs_into_the_layer(box):
    box.write({f"package/{name}": text for name, text in PACKAGE.items()})
    box.host(MAKE_REPOSITORY)
    assert box.inside(INSTALL, "--root") == "moo\n"

    changes = box.changes()
    assert changes["/usr/games/scratchfs-sample"] == changes["/var/lib/scratchfs-sample"] == "added"
    assert changes["/var/lib/dpkg/status"] == "modified"
    assert not {"/etc/apt/apt.conf.d/00scratchfs", "/var/lib/dpkg/lock"} & changes.keys()
    assert not os.path.exists("/usr/games/scratchfs-sample")
