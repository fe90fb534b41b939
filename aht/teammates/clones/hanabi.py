"""A model of a person at Hanabi, which scores every move from the same few facts about it.

The facts are those that people's conventions turn on. A player's *chop* is the oldest card that no
hint has touched. A hint's *focus* is the chop if it touches that, else the newest card that it is
the first to touch. No fact names a colour.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from aht.core.agent import Inputs, register_agent
from aht.core.backend import Params, backend_of
from aht.core.networks.layout import Layout, Weight, dense_layer
from aht.teammates.clones.base import Clone
from aht_envs import Game
from aht_envs.arrays import Array, constant, count, indices, lookup, namespace, one_hot, select
from aht_envs.hanabi import Hanabi, HanabiState
from aht_envs.hanabi.observation import MOVE_KINDS, bits, from_bits
from aht_envs.hanabi.rules import Move

_KINDS = 6
"""The chances that `_cards` gives."""


class Facts(NamedTuple):
    table: Array
    """[E, P, G]: what is public, from each seat."""
    moves: Array
    """[E, P, A, F]: about each of the mover's moves; zeros for the other seats."""


def facts(game: Hanabi, state: HanabiState) -> Facts:
    """Nothing that a seat is given depends on its own cards or on the deck."""
    xp, players, mover = namespace(state.turn), game.players, game.mover(state)
    last, seats = game.meaning(state.last_action), indices(players, mover)
    receiver = xp.where(last.target > 0, (mover - 1 + last.target) % players, -1)
    counters = [
        state.tokens[:, None] > indices(game.max_tokens, mover),
        state.lives[:, None] > indices(game.max_lives, mover),
        _fraction(state.cards_left[:, None], game.deck_size),
        state.cards_left[:, None] <= constant([0, players], mover),
        _fraction(state.score[:, None], game.identities),
        bits(last.kind, MOVE_KINDS),
        state.last_scored[:, None],
    ]
    table = _join(
        _join(*counters)[:, None],
        one_hot((mover[:, None] - seats) % players, players),
        (receiver[:, None] == seats)[..., None],
        bits(state.last_touched, game.hand_size)[:, None],
    )
    moves = _moves(game, state, receiver)[:, None]
    return Facts(table, xp.where(one_hot(mover, players)[..., None, None], moves, 0.0))


def _moves(game: Hanabi, state: HanabiState, receiver: Array) -> Array:
    """[E, A, F]. Hands are listed from the mover onward."""
    xp, size, mover = namespace(receiver), game.hand_size, game.mover(state)
    order = (mover[:, None] + indices(game.players, mover)) % game.players
    rows = (indices(len(mover), mover)[:, None], order)
    hands, possible, told = state.hands[rows], state.possible[rows], state.told[rows]
    hinted = told != 0
    chop = _oldest(~hinted & (possible != 0))
    just = (bits(state.last_touched, size) == 1)[:, None] & (order == receiver[:, None])[..., None]
    cards = _cards(game, state, hands[:, 1:], possible, hinted[:, 1:])
    cards = _join(
        cards,
        bits(told >> game.colours, game.ranks),
        xp.stack([hinted, told % (1 << game.colours) != 0, chop, just, _newest(just)], axis=-1),
        xp.stack([_newest(~hinted), _newest(hinted)], axis=-1),
        one_hot(indices(size, mover), size),
    )

    move = Move(*(constant(column, mover) for column in zip(*game.moves, strict=True)))
    touched = (hands[:, move.target] & move.matches[:, None]) != 0
    fresh, on_chop = touched & ~hinted[:, move.target], touched & chop[:, move.target]
    focus = select(xp.any(fresh, axis=-1), _newest(fresh), _newest(touched))
    focus = select(xp.any(on_chop, axis=-1), on_chop, focus) | (bits(move.slot, size) == 1)

    def total(slots: Array, about: Array) -> Array:
        return xp.sum(xp.where(slots[..., None], about, 0.0), axis=-2)

    worth = cards[..., :_KINDS]
    by_hand = _join(xp.max(xp.where(hinted[..., None], worth, 0.0), axis=2), total(chop, worth))
    return _join(
        bits(move.kind, MOVE_KINDS),
        one_hot(move.target, game.players),
        bits(move.named >> game.colours, game.ranks),
        total(focus, cards[:, move.target]),
        total(fresh & ~focus, worth[:, move.target]),
        xp.stack([count(fresh), count(touched)], axis=-1),
        by_hand[:, move.target],
        xp.reshape(by_hand[:, :2], (len(mover), 1, -1)),
    )


def _cards(game: Hanabi, state: HanabiState, seen: Array, possible: Array, hinted: Array) -> Array:
    """[E, P, H, _KINDS]: the chances, as the mover knows them, that each card is playable now,
    playable after one more, useless, a last copy, or the twin of a hinted card or its successor."""
    xp, size = namespace(seen), game.identities
    left = constant(game.copies * game.colours, seen) - state.discards - bits(state.played, size)
    held = bits(seen, size)
    marked = xp.sum(xp.where(hinted[..., None], held, 0), axis=(1, 2), dtype=xp.int32)
    unseen = left - xp.sum(held, axis=(1, 2), dtype=xp.int32)
    odds = xp.concat([bits(possible[:, :1], size) * unseen[:, None, None], held], axis=1)
    playable, higher = game.playable(state.played), ~game.of_rank(0)
    sets = [
        playable,
        (playable << 1) & higher,
        state.played,
        from_bits(left == 1) & ~state.played,
        (from_bits(marked > 0) << 1) & higher,
    ]
    kinds = xp.astype(bits(xp.stack(sets, axis=1), size), xp.float32)
    weights = xp.astype(odds, xp.float32)
    chances = weights @ xp.moveaxis(kinds, 1, 2)[:, None]
    itself = xp.concat([held[:, :1] * 0, xp.where(hinted[..., None], held, 0)], axis=1)
    twins = xp.sum(xp.where(marked[:, None, None] > itself, weights, 0.0), axis=-1, keepdims=True)
    # Libraries round a division differently, but agree on a product with a table's entry.
    reciprocals = 1 / np.maximum(np.arange(len(game.pack) + 1, dtype=np.float32), 1)
    copies = xp.sum(odds, axis=-1, keepdims=True, dtype=xp.int32)
    return xp.concat([chances, twins], axis=-1) * lookup(reciprocals, copies)


def _oldest(slots: Array) -> Array:
    xp = namespace(slots)
    return slots & (xp.cumulative_sum(xp.astype(slots, xp.int32), axis=-1) == 1)


def _newest(slots: Array) -> Array:
    xp = namespace(slots)
    return xp.flip(_oldest(xp.flip(slots, axis=-1)), axis=-1)


def _fraction(part: Array, whole: int) -> Array:
    return namespace(part).astype(part, namespace(part).float32) * (1 / whole)


def _join(*parts: Array) -> Array:
    """Side by side as float32, with the leading axes broadcast."""
    xp, shape = namespace(parts[0]), np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    whole = [xp.broadcast_to(xp.astype(p, xp.float32), (*shape, p.shape[-1])) for p in parts]
    return xp.concat(whole, axis=-1)


@register_agent
@dataclass(frozen=True)
class HanabiClone(Clone):
    """The network reads the table. Two layers, shared by all moves, score each beside that."""

    kind = "hanabi_clone"

    move_size: int = 0

    @classmethod
    def for_game(cls, game: Any, **fields: Any) -> Self:
        table, moves = cls.example_view(game)
        return cls(table.shape[-1], game.spec.num_actions, move_size=moves.shape[-1], **fields)

    @staticmethod
    def view(game: Any, state: HanabiState) -> Facts:
        return facts(game, state)

    def fits(self, game: Game[Any]) -> bool:
        return isinstance(game, Hanabi) and super().fits(game)

    @cached_property
    def layout(self) -> Layout:
        size, body = self.hidden_size, self.body.layout
        encoder = {k: v for k, v in body.items() if not k.startswith(("actor.", "critic."))}
        return (
            encoder
            | dense_layer("table", body["actor.0.kernel"].shape[0], size, 1.0)
            | dense_layer("move.0", self.move_size, size)
            | dense_layer("move.1", size, size)
            | {"actor.out.kernel": Weight((size, 1), 0.01)}
            | {"actor.out.bias": Weight((self.num_actions,))}  # A shared one would cancel out.
        )

    def encode(self, params: Params, memory: Any, inputs: Inputs) -> tuple[Any, Facts]:
        table, moves = inputs.observation
        memory, table = super().encode(params, memory, inputs._replace(observation=table))
        return memory, Facts(table, namespace(moves).astype(moves, table.dtype))

    def head(self, params: Params, name: str, features: Facts) -> Array:
        table = self.dense(params, "table", features.table)[..., None, :]
        x = self.dense(params, "move.0", features.moves) + table
        x = self.hidden(params, "move.1", backend_of(x).activation(self.activation, x))
        return (x @ params["actor.out.kernel"])[..., 0] + params["actor.out.bias"]
