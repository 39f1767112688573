import random

from batchloop import NodeSet


def test_a_node_set_behaves_as_a_set():
    draw = random.Random(1)
    for _ in range(300):
        a, b = (set(draw.sample(range(70), draw.randrange(70))) for _ in "ab")
        left, right = NodeSet(a), NodeSet(b)
        assert list(left & right) == sorted(a & b)
        assert list(left | right) == sorted(a | b)
        assert list(left - right) == sorted(a - b)
        assert (len(left), 7 in left, left <= right) == (len(a), 7 in a, a <= b)
        assert list(left.lowest(len(b))) == sorted(a)[: len(b)]
        assert NodeSet.from_wire(left.to_wire()) == left


def test_it_prints_as_in_the_results():
    assert str(NodeSet(range(4)) | NodeSet([7])) == "0-3 7"
