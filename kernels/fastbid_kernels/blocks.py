"""A growing list of pairs for each context, all in one arena, so that memory follows what was seen."""

from fastbid_kernels.jit import Floats, Integers, inline

# A context's row: where its pairs start in the arena, how many there are, and the rounds that it has seen.
START, SIZE, SEEN = range(3)


@inline
def append(context: Integers, arena: Floats, used: int) -> int:
    """Lengthen a list by one unset pair, and return how much of the arena is then in use.

    A list whose length is a power of two is full, and moves to a block twice as long. The caller makes sure
    that the arena has `2·size + 1` pairs to spare.
    """
    start, size = context[START], context[SIZE]
    if size & (size - 1) == 0:
        for i in range(size):
            arena[used + i, 0], arena[used + i, 1] = arena[start + i, 0], arena[start + i, 1]
        context[START] = used
        used += max(1, 2 * size)
    context[SIZE] = size + 1
    return used
