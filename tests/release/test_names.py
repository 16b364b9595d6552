"""A program written against a release keeps working: its names, arguments and flags still exist."""

import json
from pathlib import Path

import pytest
import release

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/names.json"))
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


def recorded(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_the_first_release_is_recorded():
    assert "3a8abc0" in [folder.name for folder in RELEASES]


@each_release
def test_every_name_still_exists(folder):
    assert not recorded(folder / "names.json").keys() - release.names().keys()


@each_release
def test_every_argument_keeps_its_kind_position_and_default(folder):
    today, broken = release.names(), []
    for name, before in recorded(folder / "names.json").items():
        now = today.get(name, {})
        for argument, (kind, position, default) in before.items():
            # An argument may gain a default, but not lose or change one.
            found = now.get(argument)
            if not found or found[:2] != [kind, position] or default not in (None, found[2]):
                broken.append(f"{name}: {argument} was {before[argument]}, and is {found}")
        broken += [f"{name}: {new} is new and required" for new in now.keys() - before.keys() if now[new][2] is None]
    assert not broken, "\n".join(broken)


@each_release
def test_every_flag_still_takes_what_it_took(folder):
    today, broken = release.flags(), []
    for command, before in recorded(folder / "flags.json").items():
        now = today[command]
        for flag, was in before.items():
            if not (flag in now and accepts_as_much(now[flag], was)):
                broken.append(f"{command}: {flag} was {was}, and is {now.get(flag)}")
        broken += [f"{command}: {new} is new and required" for new in now.keys() - before if now[new]["required"]]
    assert not broken, "\n".join(broken)


def accepts_as_much(now, was):
    keeps_choices = not now["choices"] or (was["choices"] and set(was["choices"]) <= set(now["choices"]))
    keeps_use = now["repeats"] >= was["repeats"] and now["required"] <= was["required"]
    return now["values"] == was["values"] and keeps_use and keeps_choices
