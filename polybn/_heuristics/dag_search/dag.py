"""A network that changes: its families, each variable's children, and a topological order that is kept valid.

When a new parent stands after its child in the order, the parent and its ancestors between the two move in front of
the child (Marchetti-Spaccamela, Nanni and Rohnert, 1996). The same pass finds out whether the edge closes a cycle.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Flags, Ints, flip, word_count
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._core.reference import by_reference, put
from polybn._heuristics.dag_search.scorer import NOBODY, Record

Records = NDArray[Any]

# A gain in nats up to this is a tie.
TIE = 1e-7

# A family lists its candidate parents in four parts of this length, which start at these offsets. Each part ends at its
# first NOBODY. ADDITIONS are the best further parents that close no cycle. BLOCKED are the descendants that would raise
# the score, nearest first. REPLACEMENTS are the best ones in place of some parent, and ASSOCIATES the best first ones.
LISTED = 12
ADDITIONS, BLOCKED, REPLACEMENTS, ASSOCIATES = range(0, 4 * LISTED, LISTED)


def family_type(capacity: int) -> np.dtype[Any]:
    """Return the record of a family of at most `capacity` parents."""
    fields = [
        ("score", np.float64),  # with the log prior
        ("key", np.int64),  # the hash of the child and its parents
        ("scanned_key", np.int64),  # that of the family for which ADDITIONS and BLOCKED were listed, or 0
        ("scanned_at", np.float64),  # the deterministic time of the last scan
        ("child", np.int32),
        ("size", np.int32),
        ("required", np.int32),  # so many of the first parents must stay
        ("limit", np.int32),
        ("gaining", np.int32),  # so many of the first ADDITIONS would raise the score
        ("parents", np.int16, capacity),
        ("candidates", np.int16, 4 * LISTED),
    ]
    return np.dtype(fields, align=True)


class Dag(NamedTuple):
    """The network. `position` is the inverse of `order`, and `children` holds a mask for each variable."""

    families: Records
    order: Ints
    position: Ints
    children: Ints


class Editor(NamedTuple):
    """The scratch arrays for changing a network. The caller writes new families into `changes`."""

    changes: Records
    replaced: Records
    marks: Flags  # all False between calls
    displaced: Ints
    leader: Ints
    next_in_group: Ints


def make_dag(families: Records, order: Ints) -> Dag:
    """Return the network of some families, which must agree with the order."""
    children = np.zeros((len(order), word_count(len(order))), np.int64)
    child, slot = np.nonzero(np.arange(families["parents"].shape[1]) < families["size"][:, None])
    np.bitwise_or.at(children, (families["parents"][child, slot], child >> 6), np.int64(1) << (child & 63))
    return Dag(families, order, np.argsort(order), children)


def make_editor(dag: Dag) -> Editor:
    """Return the scratch arrays for networks of this size."""
    count, kind = len(dag.order), dag.families.dtype
    numbers = (np.zeros(count, np.int64) for _ in range(3))
    return Editor(np.zeros(2 * count + 2, kind), np.zeros(count, kind), np.zeros(count, np.bool_), *numbers)


@inlined
def index_of(family: Record, parent: int) -> int:
    """Return where a variable stands among a family's parents, or NOBODY."""
    for index in range(family.size):
        if family.parents[index] == parent:
            return index
    return NOBODY


@helper
def apply_changes(dag: Dag, editor: Editor, count: int) -> bool:
    """Put the first `count` changes in place of their children's families, unless that closes a cycle."""
    changes, replaced = editor.changes, editor.replaced
    for index in range(count):
        put(replaced, index, dag.families[changes[index].child])
    if _install(dag, editor, changes, count):
        return True
    _install(dag, editor, replaced, count)
    return False


@helper
def _install(dag: Dag, editor: Editor, families: Records, count: int) -> bool:
    for index in range(count):
        old = dag.families[families[index].child]
        _flip_edges(dag, old)
        old.size = 0
    for index in range(count):
        family = families[index]
        if not _move_parents_ahead(dag, editor, family):
            return False
        put(dag.families, family.child, family)
        _flip_edges(dag, family)
    return True


@inlined
def _flip_edges(dag: Dag, family: Record) -> None:
    for index in range(family.size):
        flip(dag.children, int64(family.parents[index]), int64(family.child))


@helper
def _move_parents_ahead(dag: Dag, editor: Editor, family: Record) -> bool:
    """Change the order so that the child follows its new parents. Return False if one of them descends from it."""
    order, position, marks, displaced = dag.order, dag.position, editor.marks, editor.displaced
    first = last = position[family.child]
    for index in range(family.size):
        parent = family.parents[index]
        marks[parent] = position[parent] > first
        last = max(last, position[parent])
    for place in range(last, first, -1):
        if marks[order[place]]:
            ancestor = dag.families[order[place]]
            for index in range(ancestor.size):
                marks[ancestor.parents[index]] = position[ancestor.parents[index]] >= first
            if marks[family.child]:
                for marked in range(first, last + 1):
                    marks[order[marked]] = False
                return False
    moved = 0
    for place in range(first, last + 1):
        variable = order[place]
        if marks[variable]:
            marks[variable] = False
            order[first + moved], position[variable] = variable, first + moved
            moved += 1
        else:
            displaced[place - first - moved] = variable
    for place in range(first + moved, last + 1):
        variable = displaced[place - first - moved]
        order[place], position[variable] = variable, place
    return True


@helper
def copy_dag(target: Dag, source: Dag) -> None:
    """Make one network equal to another."""
    for child in range(len(target.order)):
        old, new = target.families[child], source.families[child]
        if old.key != new.key:
            _flip_edges(target, old)
            _flip_edges(target, new)
        if old.key != new.key or old.scanned_at != new.scanned_at:
            put(target.families, child, new)
        target.order[child], target.position[child] = source.order[child], source.position[child]


@helper
def merge(target: Dag, source: Dag, editor: Editor) -> float:
    """Take over the parts of `source` that are at least as good, and return the gain.

    The families that differ are split into groups that can probably be taken one at a time. So two searches that
    improved different parts of a network both count, and so does the good half of a search that was worse in all.
    """
    _group_differences(target, source, editor)
    gained = refused = 0.0
    for first in range(len(target.order)):
        if editor.leader[first] != first:
            continue
        gain, count, child = 0.0, 0, first
        while child != NOBODY:
            put(editor.changes, count, source.families[child])
            gain += source.families[child].score - target.families[child].score
            count, child = count + 1, editor.next_in_group[child]
        if gain > -TIE / 100 and apply_changes(target, editor, int64(count)):
            gained += gain
        else:
            refused += gain
    if refused > TIE:
        copy_dag(target, source)
        gained += refused
    return gained


@inlined
def _group_differences(target: Dag, source: Dag, editor: Editor) -> None:
    """Join two differing families if the source has an edge between them that goes against the target's order.

    Where the families are the same, the target gets the newer lists of candidates.
    """
    leader, next_in_group, count = editor.leader, editor.next_in_group, len(target.order)
    for child in range(count):
        old, new = target.families[child], source.families[child]
        leader[child], next_in_group[child] = (NOBODY if old.key == new.key else child), NOBODY
        if old.key == new.key and new.scanned_key == new.key and new.scanned_at > old.scanned_at:
            put(target.families, child, new)
    for child in range(count):
        if leader[child] != NOBODY:
            new = source.families[child]
            for index in range(new.size):
                parent = int64(new.parents[index])
                if leader[parent] != NOBODY and target.position[parent] > target.position[child]:
                    leader[_find_leader(leader, parent)] = _find_leader(leader, child)
    for child in range(count):
        if leader[child] != NOBODY and leader[child] != child:
            first = _find_leader(leader, child)
            next_in_group[child], next_in_group[first] = next_in_group[first], child


@helper
def _find_leader(leader: Ints, variable: int) -> int:
    while leader[variable] != variable:
        leader[variable] = leader[leader[variable]]
        variable = leader[variable]
    return variable


@kernel
def take_over(target: Dag, source: Dag, editor: Editor, whole: bool) -> None:
    """Copy `source` into `target`: the whole of it, or the parts that are at least as good."""
    into, out_of = by_reference(target), by_reference(source)
    if whole:
        copy_dag(into, out_of)
    else:
        merge(into, out_of, by_reference(editor))
