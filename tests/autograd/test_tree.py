import collections
import dataclasses

import pytest

import autograd as ag
from autograd.tree import leaves, paths


class Frozen(dict):
    def __init__(self, first):
        dict.__init__(self, first=first)

    def __setitem__(self, key, value):
        raise TypeError("frozen")


class Bunch(dict):
    def __init__(self, **entries):
        super().__init__(entries)
        self.__dict__ = self


class Mirrored(dict):
    def __init__(self, **entries):
        super().__init__(entries)
        vars(self).update(entries, unit="m")


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, Frozen, Bunch, Mirrored])
def test_a_dict_keeps_its_class(kind):
    tree = kind(first=1.0)
    doubled = ag.tree_map(lambda x: 2 * x, tree)
    assert (type(doubled), doubled, tree) == (kind, {"first": 2}, {"first": 1})


def test_a_dict_keeps_its_attributes_and_its_default():
    bunch, mirrored, table = ag.tree_map(
        lambda x: 2 * x, [Bunch(a=1.0), Mirrored(a=1.0), collections.defaultdict(int, a=1.0)]
    )
    bunch.b = 3
    assert (bunch, mirrored.a, mirrored.unit, table["other"]) == ({"a": 2, "b": 3}, 2, "m", 0)


def test_leaves_come_in_order_and_have_names():
    point = collections.namedtuple("Point", "x y")(1, 2)
    record = dataclasses.make_dataclass("Record", ["size"])(4)
    tree = {"z": point, "a": [None, 3], 0: record}
    assert leaves(tree) == [1, 2, 3, 4]
    assert paths(tree, "p") == ["p.z.x", "p.z.y", "p.a[1]", "p[0].size"]


@pytest.mark.parametrize("other", [{"b": [1, 2]}, {"a": [1]}, {"a": 1}, [[1, 2]]])
def test_trees_that_differ_are_refused(other):
    with pytest.raises(ValueError, match="Nest trees"):
        ag.tree_map(max, {"a": [1, 2]}, other)
