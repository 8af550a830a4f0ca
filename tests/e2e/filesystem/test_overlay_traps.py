"""What other overlays have got wrong. Each case is compared with a plain directory, before and
after a resume and a commit, and must also print the words that are given here."""

import pytest
from support.twin import Twin

LONGEST = "n" * 255

# name: (on the host first, in the session, on the host after the commit, the words printed)
CASES = {
    "nothing but links and directories": (
        "ln -s gone old", "ln -s /no/such/place broken; ln -sfn loop loop; mkdir -p a/b/c; rm old",
        "readlink broken loop; find a -empty", "/no/such/place loop a/b/c"),
    "a FIFO is never opened for its content": (
        "mkfifo one two", "mv one moved; chmod 640 moved; touch two; ln two link; mkfifo new",
        "find . -type p | wc -l", "4"),
    "the host's hard links stay one file": (
        "mkdir p q; printf a >p/1; ln p/1 p/2; ln p/1 q/3",
        "printf b >>q/3; rm p/2; cat p/1; stat -c ' %h' p/1",
        "cat p/1; stat -c ' %h' q/3", "ab 2 ab 2"),
    "no link leads to the host": (
        "mkdir d; echo host >d/f; ln -s $PWD/d /$PWD.link",
        "ln d/f hard; echo one >>hard; echo two >>$PWD.link/f; cat d/f", ":", "host one two"),
    "xattrs of any length stay with their file": (
        "mkdir d; touch d/f; setfattr -n user.v -v 0x$(printf %03000d 1) d d/f",
        "echo x >d/f; touch d/g; mv d e; getfattr --only-values -n user.v e e/f | wc -c",
        "getfattr --only-values -n user.v e/f | wc -c", "3000 1500"),
    "the longest names": (
        f"mkdir {LONGEST}; touch {LONGEST}/{LONGEST}",
        f"cd {LONGEST}; rm {LONGEST}; ln -s . {LONGEST}; cd ..; mv n* {'m' * 255}",
        "find m* | wc -c", str(256 + 512)),
    "no name is reserved": (
        "mkdir d; echo kept >d/f; touch d/.wh.g d/g",
        r"touch d/{.wh.f,.wh..wh..opq,.fuse_hidden0,--,$'\t\x80'}; ls -Aq d | wc -l",
        "cat d/f", "8 kept"),
    "read-only trees": (
        "mkdir -p r/s; echo 1 >r/s/f; touch r/s/g; chmod -R a-w r",
        "chmod -R u+w r; echo 2 >>r/s/f; rm r/s/g; mkdir r/t; chmod -R a-w r",
        "cat r/s/*; stat -c %a r/t", "1 2 555"),
    "an early reader sees later writes": (
        "seq 3 >f", "{ read -r first; echo 4 >>f; mv f g; echo 5 >>g; cat; } <f", ":", "2 3 4 5"),
    "a directory that is made again is empty": (
        "mkdir -p x/y z; touch x/y/f x/g z/h",
        "rm -r x; mkdir -p x/y; mv z old; mkdir z; find x z", "find x z", "x x/y z x x/y z"),
    "nested directories are made again and filled": (
        "mkdir -p x/y; echo old >x/y/f; touch x/y/g", "rm -r x; mkdir -p x/y; echo new >x/y/f",
        "cat x/y/*", "new"),
    "host directories move, nest and swap": (
        "mkdir -p a/in b; echo A >a/in/f; echo B >b/f",
        "mv a t; mv b a; mv t/in b; mv t b/t; cat a/f b/f", "cat a/f b/f; ls b", "B A B A f t"),
    "every type replaces every other": (
        "for n in 1 2 3; do touch f$n; mkdir d$n; touch d$n/x; ln -s f1 l$n; mkfifo p$n; done",
        "rm -r *; touch d1 l1 p1; mkdir f1 l2 p2; for n in f2 d2 p3; do ln -s d1 $n; done;"
        "mkfifo f3 d3 l3", "find * -printf %y", "flpdlpfdpfdl"),
    "a removed file lives on for its holder": (
        "echo old >f", "exec 5<>f; rm f; echo new >f; echo OLD >&5; cat /dev/fd/5 f; ls -A",
        "cat f", "OLD new f new"),
}


@pytest.mark.parametrize("name", CASES)
def test_case(box, name):
    *scripts, words = CASES[name]
    assert Twin(box).check(*scripts) == words.split()


def test_socket_pairs_need_no_network(box):
    script = "import socket; a, b = socket.socketpair(); a.send(b'pong'); print(b.recv(4).decode())"
    assert box.inside(f'python3 -Sc "{script}"') == "pong\n"
