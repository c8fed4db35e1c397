"""Generated scripts must do no more in real bash and sed than was reported.

The only programs on bash's PATH are stand-ins that record their arguments, and every path that a
script can spell lies in a temporary folder.
"""

import random
import shutil
import subprocess

import pytest

from hgateway_routing.rules.shell import ProgramEntry, read_command, shipped_programs

STAND_IN = '#!/bin/sh\nprintf "%s\\037" "${0##*/}" "$@" >> "$LOG/$$"\n[ "${0##*/}" = yes ]\n'
PROGRAMS = {
    **{name: shipped_programs()[name] for name in ("echo", "test")},
    **dict.fromkeys(["yes", "no"], ProgramEntry(rest="anything")),
}
WORDS = [
    *("a", "b", "0", "'a b'", '"a\nb"', "a\\ b", "a''b", '"\\a\\$"', "{a,b}", "{}", "a#b", "'#'"),
    *('"$(no a)"', "`no b`", "<(no c)", "$v", '"$v"', "\\;", '"a$"', "''", "a=b", "'\\'", "é"),
]
REDIRECTS = [">f", "> g", ">>h", "2>i", "2>&1", "&>j", "<<<a", ">'k l'", ">f a", ">|m"]
JOINS = [";", "\n", " && ", " || ", " | ", " |& ", " &&\n", " # no x\n", "\n\n", " & "]
FORMS = [
    *("( {} )", "{{ {}; }}", "! {}", "if {}; then {}; else {}; fi", "for v in a b; do {}; done"),
    *("while no; do {}; done", "yes $({})", "cd d && {}", "cd d; {}", "cd e; {}", "{{ {}; }} >n"),
    *("yes <<E\na $v\nE\n{}", "yes <<'E' >o\n`no`\nE\n{}", "yes <<-E && {}\n\ta\n\tE\nno"),
    *("yes <<E | {}\na\nE\nno", "v=a {}", "[ a = b ] || {}", "v=$({})"),
]
NOISE = [*"\\\n\n '\"`$#;&|(){}<>!=\t\r0E", "\\\n", "$(no z)", "`no z`", "\nno z\n", "\nE\n", "\\ "]


def script(chance, depth=2):
    if depth and chance.random() < 0.35:
        return script(chance, depth - 1) + chance.choice(JOINS) + script(chance, depth - 1)
    if depth and chance.random() < 0.6:
        return chance.choice(FORMS).format(*(script(chance, depth - 1) for _ in range(3)))
    words = chance.choices(WORDS, k=chance.randrange(3))
    redirects = chance.choices(REDIRECTS, k=chance.choice([0, 0, 1, 2]))
    return " ".join([chance.choice(["yes", "no", "\\yes", "n'o'"]), *words, *redirects])


def damaged(chance, text):
    for _ in range(chance.randrange(4)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice([*NOISE, ""]) + text[at + chance.randrange(2) :]
    return text


def is_reported(call, commands):
    """A word that is only known when the command runs may stand for any arguments."""
    return any(
        call == words or (call[0] == words[0] and any(c in "".join(words) for c in "$`{/"))
        for words in commands
    )


@pytest.mark.parametrize("seed", range(2))
def test_bash_does_nothing_that_was_not_reported(tmp_path, seed):
    chance, bash, seen = random.Random(seed), shutil.which("bash"), 0
    for name in ("yes", "no"):
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
    for number in range(350):
        text = damaged(chance, script(chance))
        cwd, log = tmp_path / f"cwd{number}", tmp_path / f"log{number}"
        reading = read_command(text, str(cwd), PROGRAMS)
        # Damage to a loop's condition can make it endless.
        if not reading.only_files or ("while" in text and "while no; do" not in text):
            continue
        (cwd / "d").mkdir(parents=True)
        log.mkdir()
        environment = {"PATH": str(tmp_path), "LOG": str(log), "HOME": str(cwd)}
        run = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 60}
        done = subprocess.run([bash, "--norc", "-c", text], cwd=cwd, env=environment, **run)
        assert b"command not found" not in done.stderr, text
        for record in log.iterdir():
            call = tuple(record.read_bytes().decode().split("\x1f")[:-1])
            assert not call or is_reported(call, reading.commands), (text, call)
            seen += 1
        assert {str(path) for path in cwd.rglob("*") if path.is_file()} <= {*reading.writes}, text
    assert seen > 50


SED = [
    *(
        "s/a/b/",
        "s/[",
        "s|a|",
        "y/a/b/",
        "/a/",
        "1,2",
        "a",
        "i\\",
        "c ",
        "b",
        ":a",
        "#",
        "p",
        "w f",
    ),
    *(
        "e",
        "r f",
        "\\",
        "\\\\",
        "\n",
        ";",
        "{",
        "}",
        "/",
        "|",
        "[",
        "]",
        "[:alpha:]",
        "^",
        " ",
        "!",
    ),
]


def test_sed_finds_no_file_or_command_in_an_accepted_script():
    """GNU sed's sandbox refuses `e`, `r` and `w` as it parses. There is no input to run on."""
    if subprocess.run(["sed", "--sandbox", "p", "/dev/null"], capture_output=True).returncode:
        pytest.skip("needs GNU sed")
    chance, accepted = random.Random(0), 0
    for _ in range(1200):
        text = "".join(chance.choices(SED, k=chance.randrange(1, 7))) + chance.choice(["w f", "e"])
        if read_command(f"sed -e '{text}'").read_only:
            accepted += 1
            done = subprocess.run(
                ["sed", "--sandbox", "-e", text, "/dev/null"], capture_output=True
            )
            assert b"sandbox" not in done.stderr, text
    assert accepted > 50
