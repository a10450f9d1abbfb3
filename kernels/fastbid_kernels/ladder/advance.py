"""Entry points for pools of ladders. Each method compiles only when a run first needs it."""

from fastbid_kernels.jit import Floats, inline, kernel
from fastbid_kernels.ladder.block import score
from fastbid_kernels.ladder.blocks import enter_blocks, play_blocks
from fastbid_kernels.ladder.head import CUTS, Ladders
from fastbid_kernels.ladder.pieces import play_pieces
from fastbid_kernels.ladder.survey import catch_up
from fastbid_kernels.pool import PLAYED, Chunk


@inline
def _of_trial(batch: Ladders, trial: int) -> Ladders:
    return Ladders(
        batch.heads[trial],
        batch.pieces[trial],
        batch.blocks[trial],
        batch.experts[trial],
        batch.scratch,
        batch.kinds,
        batch.size,
        batch.block_bits,
        batch.log_count,
    )


@kernel
def advance_pieces(batch: Ladders, states: Floats, chunk: Chunk) -> int:
    """Play the trials that are in closed form for as long as they can stay so. Returns how many still are."""
    closed = 0
    for trial in range(len(states)):
        # A pool of columns alone has no ladder, and counts as closed.
        if len(batch.kinds) == 0 or batch.heads[trial, 0, CUTS]:
            closed += play_pieces(_of_trial(batch, trial), states[trial], chunk, trial)
    return closed


@kernel
def advance_blocks(batch: Ladders, states: Floats, chunk: Chunk) -> None:
    """Play what `advance_pieces` left."""
    for trial in range(len(states)):
        ladders = _of_trial(batch, trial)
        if ladders.heads[0, CUTS]:
            if not chunk.learning or states[trial, PLAYED] == chunk.first + chunk.value.shape[1]:
                continue
            for ladder in range(len(ladders.kinds)):
                enter_blocks(ladders, ladder, ladders.pieces[ladder])
        play_blocks(ladders, states[trial], chunk, trial)


@kernel
def read_scores(batch: Ladders, trial: int, scores: Floats) -> None:
    """Every expert's score, `(ladders, N)`, of a trial that uses blocks."""
    ladders = _of_trial(batch, trial)
    for ladder in range(len(ladders.kinds)):
        blocks, experts = ladders.blocks[ladder], ladders.experts[ladder]
        catch_up(ladders.heads[ladder], blocks, ladders.block_bits)
        for expert in range(ladders.size):
            scores[ladder, expert] = score(blocks, experts, ladders.block_bits, expert)


@kernel
def write_scores(batch: Ladders, trial: int, pieces: Floats) -> None:
    """Put a fresh trial on blocks, from more pieces than its closed form has room for."""
    for ladder in range(len(pieces)):
        enter_blocks(_of_trial(batch, trial), ladder, pieces[ladder])
