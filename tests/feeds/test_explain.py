"""What ``canonbot explain`` says of a page's group and its changes."""

from tests.feeds.conftest import OTHER, A, B, write_lines


def change(kind, url, key=None, **fields):
    values = {name: {"old": old, "new": new} for name, (old, new) in fields.items()}
    return {"change": kind, "key": key, "url": url, "fields": values}


def test_the_changes_of_the_whole_group_are_shown_as_text(folder, command):
    changed = change("changed", B, {"sku": "A1"}, price=(5, 6), name=(None, "Tea\x1b[2J\x9b"))
    write_lines(folder / "changes.jsonl", [changed, change("new", OTHER), change("back", A)])
    assert command("explain", folder, A)[1].splitlines()[-5:] == [
        "  Changes since the last run:",
        f'    changed: {{"sku":"A1"}} at {B}',
        "      price: 5 -> 6",
        r'      name: null -> "Tea\u001b[2J\x9b"',
        f"    back: {A}",
    ]


def test_changes_past_the_twentieth_are_counted(folder, command):
    assert "Changes" not in command("explain", folder, A)[1]
    write_lines(folder / "changes.jsonl", [change("new", A, {"sku": n}) for n in range(23)])
    out = command("explain", folder, A)[1]
    assert out.count("new: ") == 20 and "and 3 more" in out


def test_a_page_that_is_gone_is_explained_and_not_taken_for_a_similar_one(folder, command):
    write_lines(folder / "changes.jsonl", [change("gone", f"{A}/")])
    status, out, _ = command("explain", folder, "/a/")
    assert status == 0 and "no page at this URL" in out and f"gone: {A}/" in out
    assert "gone" not in command("explain", folder, "/a")[1]


def test_damaged_changes_are_named(folder, command):
    (folder / "changes.jsonl").write_text('{"change": "new", "ur')
    status, _, err = command("explain", folder, A)
    assert status == 2 and "changes.jsonl, line 1, is damaged" in err
