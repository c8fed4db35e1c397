"""Which paths `inside` places in a folder."""

import pytest

from hgateway_routing.rules.paths import inside


@pytest.mark.parametrize(
    "path",
    [
        "a",
        "./a/../b",
        ".",
        "/work/out/",
        "//work//out/a",
        "../out/a",
        "*.py",
        "**/a",
        "..a",
        ".env",
    ],
)
def test_inside(path):
    assert inside(path, "/work/out/", "/work/out")
    assert inside([path, "app/[id]/{x}.tsx"], ".", "/work/out")


@pytest.mark.parametrize(
    "path", ["..", "a/../../b", "/work/outer", "/work/OUT/a", "/work/*/a", "/", "/../etc"]
)
def test_outside(path):
    assert not inside(path, "/work/out", "/work/out")
    assert not inside(["a", path], "/work/out", "/work/out")


@pytest.mark.parametrize(
    "path",
    [
        *("", "~", "~root/a", "$HOME/a", "a/`b`", "%TEMP%/a", "a\0/b", "a\n/etc", " /etc", None),
        *("..\\a", "C:/a", "c:a", "file:///etc", "%2e%2e/a", "a/[masked]"),
        *(".*/a", "a/.?/.?", ".[.]/a", "**/../a", "{..,a}/b", "{{a},/etc}", "@(..)/a"),
    ],
)
def test_a_path_that_could_mean_another_cannot_be_evaluated(path):
    with pytest.raises(ValueError, match="a path"):
        inside(["/elsewhere", path], "/work", "/work")


@pytest.mark.parametrize(
    ("paths", "folder", "cwd"),
    [("/a", "", "/"), ([], "", "/"), ("a", "/a", ""), ("a", "/a", "a"), ("/a", "a", "")],
)
def test_a_missing_folder_or_cwd_cannot_be_evaluated(paths, folder, cwd):
    with pytest.raises(ValueError, match=r"empty|relative"):
        inside(paths, folder, cwd)


def test_no_paths_are_all_inside():
    assert inside([], "/work")
