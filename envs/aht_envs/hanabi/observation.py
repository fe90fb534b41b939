"""What a Hanabi player sees, in JaxMARL's layout. Players are listed from the observer onward."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aht_envs.arrays import Array, constant, indices, namespace

if TYPE_CHECKING:
    from aht_envs.hanabi.rules import Hanabi, HanabiState

WORD = 32
MOVE_KINDS = 4


class Flags(NamedTuple):
    """Consecutive 0/1 entries of an observation, as the low bits of an integer."""

    value: Array  # [E, P], or [E, 1] if all seats see the same
    width: int


def bits(value: Array, width: int) -> Array:
    """The low bits of each integer as 0 or 1, [..., width]."""
    return (value[..., None] >> indices(width, value)) & 1


def from_bits(flags: Array) -> Array:
    """The int32 whose bits are the flags along the last axis."""
    xp = namespace(flags)
    shifted = xp.astype(flags, xp.int32) << indices(flags.shape[-1], flags)
    return xp.sum(shifted, axis=-1, dtype=xp.int32)


def size(game: "Hanabi") -> int:
    return len(_colours(game))


def entries_by_colour(game: "Hanabi") -> np.ndarray:
    """[colour, K]: the entries that speak of each colour."""
    colours = _colours(game)
    return np.stack([np.flatnonzero(colours == colour) for colour in range(game.colours)])


def _colours(game: "Hanabi") -> np.ndarray:
    """The colour that each entry speaks of, or −1."""

    def each(times: int) -> list[int]:
        return np.repeat(range(game.colours), times).tolist()

    players, slots, none = game.players, game.hand_size, [-1]
    card, hint = each(game.ranks), each(1) + none * game.ranks
    hands = card * (players - 1) * slots + none * players
    counters = none * (game.max_tokens + game.max_lives)
    board = none * game.deck_size + card + counters + each(sum(game.copies))
    last_move = none * (2 * players + MOVE_KINDS) + hint + none * 2 * slots + card + none * 2
    return np.array(hands + board + last_move + (card + hint) * players * slots)


def observe(game: "Hanabi", state: "HanabiState") -> Array:
    """[E, P, D] float32."""
    flags = _unpack([*_hands(game, state), *_board(game, state), *_last_move(game, state)], state)
    xp, beliefs, players = namespace(flags), _beliefs(game, state), game.players
    # One flat join copies whole rows, where rotating the seats would move entry by entry.
    parts = []
    for seat in range(players):
        parts += [flags[:, seat], *(beliefs[:, (seat + k) % players] for k in range(players))]
    return xp.reshape(xp.concat(parts, axis=1), (flags.shape[0], players, -1))


def _hands(game: "Hanabi", state: "HanabiState") -> Iterator[Flags]:
    seats = np.arange(game.players)
    hands = state.hands[:, constant((seats[:, None] + seats) % game.players, state.hands)]
    for other, slot in np.ndindex(game.players - 1, game.hand_size):
        yield Flags(hands[:, :, other + 1, slot], game.identities)
    yield Flags(from_bits(hands[..., -1] == 0), game.players)


def _board(game: "Hanabi", state: "HanabiState") -> Iterator[Flags]:
    xp, played = namespace(state.played), state.played[:, None]
    covered = (played & ~game.of_rank(0)) >> 1
    yield from _thermometer(state.cards_left, game.deck_size)
    yield Flags(played & ~covered, game.identities)
    yield from _thermometer(state.tokens, game.max_tokens)
    yield from _thermometer(state.lives, game.max_lives)
    discards = xp.reshape(state.discards, (-1, game.colours, game.ranks))
    starts = constant(np.cumsum([0, *game.copies[:-1]]), discards)
    piles = xp.sum(((1 << discards) - 1) << starts, axis=-1, dtype=xp.int32)
    for colour in range(game.colours):
        yield Flags(piles[:, colour, None], sum(game.copies))


def _last_move(game: "Hanabi", state: "HanabiState") -> Iterator[Flags]:
    xp, players = namespace(state.turn), game.players
    move = game.meaning(state.last_action[:, None])
    mover = (state.turn[:, None] + players - 1 - indices(players, state.turn)) % players
    yield Flags(xp.where(state.turn[:, None] > 0, 1 << mover, 0), players)
    yield Flags(move.kind, MOVE_KINDS)
    yield Flags(xp.where(move.target > 0, 1 << (mover + move.target) % players, 0), players)
    yield Flags(move.named, game.colours + game.ranks)
    yield Flags(state.last_touched[:, None], game.hand_size)
    yield Flags(move.slot, game.hand_size)
    yield Flags(state.last_card[:, None], game.identities)
    yield Flags(xp.astype(state.last_scored[:, None], xp.int32), 1)
    yield Flags(xp.astype(state.last_refunded[:, None], xp.int32), 1)


def _beliefs(game: "Hanabi", state: "HanabiState") -> Array:
    """[E, P, ...] by owner: each card's chances, going by the copies left, then what was told."""
    xp, like, identities = namespace(state.turn), state.turn, game.identities
    left = constant(game.copies * game.colours, like) - state.discards
    left = left - bits(state.played, identities)
    weights = bits(state.possible, identities) * left[:, None, None]
    # Libraries round a division differently, but agree on a product with a table's entry.
    reciprocals = constant(1 / np.maximum(np.arange(len(game.pack) + 1), 1), like, xp.float32)
    scale = reciprocals[xp.sum(weights, axis=-1, dtype=xp.int32)]
    chances = xp.astype(weights, xp.float32) * scale[..., None]
    told = xp.astype(bits(state.told, game.colours + game.ranks), xp.float32)
    return xp.reshape(xp.concat([chances, told], axis=-1), (like.shape[0], game.players, -1))


def _thermometer(level: Array, length: int) -> Iterator[Flags]:
    xp, longest = namespace(level), WORD - 2
    for start in range(0, length, longest):
        width, above = min(longest, length - start), level[:, None] - start
        lit = xp.where(above < 0, 0, xp.where(above > width, width, above))
        yield Flags((1 << lit) - 1, width)


def _unpack(blocks: list[Flags], state: "HanabiState") -> Array:
    """The blocks end to end as float32. Joining them as integers first saves most of the work."""
    xp, length = namespace(state.turn), sum(block.width for block in blocks)
    words, position = [xp.zeros_like(state.hands[..., 0])] * -(-length // WORD), 0
    for value, width in blocks:
        word, offset = divmod(position, WORD)
        words[word] = words[word] | (value << offset)
        if offset + width > WORD:
            words[word + 1] = words[word + 1] | (value >> (WORD - offset))
        position += width
    flags = xp.astype(bits(xp.stack(words, axis=-1), WORD), xp.float32)
    return xp.reshape(flags, (*flags.shape[:2], -1))[..., :length]
