"""How Melting Pot's agents start, turn, walk and shoot. Cells and facings are [E, N]."""

import numpy as np

from aht_envs.arrays import Array, constant, draw_allowed, indices, lookup, namespace, one_hot
from aht_envs.grids.base import floats
from aht_envs.grids.board import NOWHERE, Beam, Board

NO_OP, FORWARD, BACKWARD, STEP_LEFT, STEP_RIGHT, TURN_LEFT, TURN_RIGHT, FIRE, SPECIAL = range(9)
_TURNS = np.array([0, 0, 0, 0, 0, 3, 1, 0, 0], np.int32)


def spawn(spawns: np.ndarray, position: Array, arriving: Array, noise: Array) -> Array:
    """The arriving agents, in turn, each take a uniform one of the `spawns` that are free."""
    xp, seats = namespace(position), position.shape[1]
    for seat in range(seats):
        taken = xp.any(position[..., None] == constant(spawns, position), axis=1)
        cell = lookup(spawns, draw_allowed(~taken, noise[:, seat]))
        position = xp.where(arriving & (indices(seats, cell) == seat), cell[:, None], position)
    return position


def scatter(spawns: np.ndarray, noise: Array) -> Array:
    """A different one of the `spawns` for each column of noise."""
    xp = namespace(noise)
    nowhere = xp.full_like(noise, NOWHERE, dtype=xp.int32)
    return spawn(spawns, nowhere, nowhere < 0, noise)


def turn(facing: Array, actions: Array) -> Array:
    return (facing + lookup(_TURNS, actions)) & 3


def aim(board: Board, position: Array, facing: Array, actions: Array) -> Array:
    """The cell that each agent asks for: its own, if the board has a wall in the way."""
    move = namespace(actions).where(actions <= STEP_RIGHT, actions, NO_OP)
    return lookup(board.moves.ravel(), (4 * position + facing) * board.moves.shape[1] + move)


def walk(position: Array, wanted: Array) -> Array:
    """Nobody enters a cell that was occupied before the move, or that two agents want."""
    xp, seats = namespace(position), position.shape[1]
    others = ~one_hot(indices(seats, position), seats)
    rivals = (wanted[..., None] == wanted[:, None]) | (wanted[..., None] == position[:, None])
    return xp.where(xp.any(rivals & others, axis=-1), position, wanted)


def meets(cells: Array, position: Array) -> Array:
    """[..., K, N] bool: who, of the agents at [..., N], stands on each of the cells [..., K]."""
    return (cells[..., None] == position[..., None, :]) & (cells[..., None] != NOWHERE)


def shoot(beam: Beam, path: Array, position: Array) -> tuple[Array, Array]:
    """The cells that a beam lights when only agents stop it, and whom it hits."""
    xp = namespace(path)
    lit = beam.stopped(path, xp.any(meets(path, position), axis=-1))
    return lit, xp.any(meets(lit, position), axis=-2)


def cool(cooling: Array, fired: Array, cooldown: int) -> Array:
    """For how many more steps each agent cannot fire."""
    return namespace(cooling).where(fired, cooldown, count_down(cooling))


def count_down(timer: Array) -> Array:
    return namespace(timer).where(timer > 0, timer - 1, timer)


def readiness(cooling: Array, cooldown: int) -> Array:
    """0 just after firing, and 1 when the agent can fire again."""
    return floats(cooldown - cooling) / cooldown
