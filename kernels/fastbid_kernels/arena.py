"""A growing list for each context, all in one arena `(fields, room)`, so that memory follows what was seen."""

from fastbid_kernels.jit import Floats, Integers, inline

# A context's row: where its entries start in the arena, how many there are, and the rounds that it has seen.
START, SIZE, SEEN = range(3)


@inline
def append(context: Integers, arena: Floats, used: int) -> int:
    """Lengthen a list by one unset entry, and return how much of the arena is then in use.

    A list whose length is a power of two is full, and moves to a block twice as long. The caller makes sure
    that the arena has room for `2·size + 1` more entries.
    """
    start, size = context[START], context[SIZE]
    if size & (size - 1) == 0:
        for field in range(len(arena)):
            for i in range(size):
                arena[field, used + i] = arena[field, start + i]
        context[START] = used
        used += max(1, 2 * size)
    context[SIZE] = size + 1
    return used


@inline
def first_at_least(ascending: Floats, first: int, size: int, bound: float) -> int:
    """The first place from `first` on that is not below `bound`; `first + size` if there is none."""
    while size > 1:
        half = size // 2
        first += half * (ascending[first + half - 1] < bound)
        size -= half
    return first + (size > 0 and ascending[first] < bound)
