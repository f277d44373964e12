"""Loops and branches that run in the kernel. Python's own `for` and `if` run while tracing, and so unroll.

All lanes take the same path. A value made inside a body leaves it only through a `Variable` or memory.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from impasto.lanes.graph import Number, Value, as_value, inside, pure, record
from impasto.lanes.maths import equal
from impasto.lanes.memory import Variable


def when(condition: Value) -> AbstractContextManager[None]:
    """Run the block if a uniform condition holds."""
    return inside(record("when", condition))


@contextmanager
def loop(condition: Callable[[], Value]) -> Iterator[None]:
    """Repeat the block while a uniform condition holds."""
    going = Variable(condition())
    with inside(record("loop", going.value.args[0])):
        yield
        going.value = condition()


def span(start: Number, stop: Number) -> Iterator[Value]:
    """`range`, for bounds that only the kernel knows."""
    counter = Variable(start)
    with loop(lambda: counter.value < stop):
        index = counter.value
        yield index
        counter.value = index + 1


def set_bits(mask: Value, count: int) -> Iterator[Value]:
    """The positions of the ones in a uniform integer of `count` bits, lowest first."""
    if count == 1:
        with when(~equal(mask, 0)):
            yield as_value(0)
        return
    rest = Variable(mask)
    with loop(lambda: ~equal(rest.value, 0)):
        bits = rest.value
        yield pure("lowest_bit", bits)
        rest.value = _but_lowest(bits)


def set_bits_in_pairs(mask: Value, count: int) -> Iterator[list[Value]]:
    """`set_bits` two at a time, and then the last alone if their number is odd. The block is traced for each."""
    rest = Variable(mask)
    if count > 1:
        with loop(lambda: ~equal(_but_lowest(rest.value), 0)):
            bits = rest.value
            yield [pure("lowest_bit", bits), pure("lowest_bit", _but_lowest(bits))]
            rest.value = _but_lowest(_but_lowest(bits))
    for bit in set_bits(rest.value, count):
        yield [bit]


def _but_lowest(bits: Value) -> Value:
    return bits & (bits - 1)
