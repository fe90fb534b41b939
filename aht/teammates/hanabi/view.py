"""What the Hanabi bots see, and the terms they share. Sets of cards are bit masks."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from aht.core.agent import Agent, Decision, sample
from aht_envs import Game
from aht_envs.arrays import Array, constant, namespace, one_hot
from aht_envs.hanabi import Hanabi, HanabiState
from aht_envs.hanabi.observation import bits, from_bits

ASSUMED_COPIES = (3, 2, 2, 2, 1)
"""The bots count on the full game's copies of each rank, even in `mini-hanabi`."""
WHOLE = 3600 * 256
"""Fractions are integers out of this, so that equal fractions compare equal on every library."""


class Sight(NamedTuple):
    """The public state and the partner's cards, for B players. See `HanabiState`."""

    possible: Array  # [B, H]
    told: Array  # [B, H]
    partner_cards: Array  # [B, H]
    partner_possible: Array  # [B, H]
    partner_told: Array  # [B, H]
    on_turn: Array  # [B] bool
    played: Array
    score: Array
    discards: Array  # [B, X]
    tokens: Array
    lives: Array
    cards_left: Array
    turn: Array
    last_action: Array
    last_informed: Array

    @property
    def assumed_cards(self) -> Array:
        """The partner's cards, with an empty slot misread as the first identity."""
        return namespace(self.turn).where(self.partner_cards == 0, 1, self.partner_cards)


@dataclass(frozen=True)
class Bot(Agent):
    """Plays two-player Hanabi from the hints given so far, which one observation lacks."""

    colours: int
    ranks: int
    hand_size: int
    max_tokens: int

    @staticmethod
    def view(game: Game[Any], state: HanabiState) -> Sight:
        xp = namespace(state.turn)
        shared = set(Sight._fields) & set(state._fields) - {"possible", "told"}
        return Sight(
            possible=state.possible,
            told=state.told,
            partner_cards=xp.flip(state.hands, axis=1),
            partner_possible=xp.flip(state.possible, axis=1),
            partner_told=xp.flip(state.told, axis=1),
            on_turn=one_hot(state.turn % 2, 2),
            **{name: xp.stack([getattr(state, name)] * 2, axis=1) for name in sorted(shared)},
        )

    @property
    def noise_size(self) -> int:
        return len(self.game.moves)

    @property
    def game(self) -> Hanabi:
        """The game as the bot believes it to be."""
        return _assumed_game(self.colours, self.ranks, self.hand_size, self.max_tokens)

    def hints(self, like: Array) -> Array:
        """[K, 1]: the set that each hint matches, in the order of the actions."""
        return constant([[move.matches] for move in self.game.moves if move.target], like)

    def copies_left(self, sight: Sight) -> Array:
        """[B, X]: the assumed copies that are neither played nor discarded."""
        copies = constant(self.game.copies * self.colours, sight.turn)
        return copies - sight.discards - bits(sight.played, self.game.identities)

    def exhausted(self, sight: Sight) -> Array:
        """[B]: the set of identities with no copy left."""
        return from_bits(self.copies_left(sight) <= 0)


@cache
def _assumed_game(colours: int, ranks: int, hand_size: int, max_tokens: int) -> Hanabi:
    return Hanabi(colours, ASSUMED_COPIES[:ranks], hand_size, max_tokens)


def decide(odds: Array, memory: Any, noise: Array) -> Decision:
    """Draw in proportion to whole-number odds [B, A]."""
    xp = namespace(odds)
    weights = xp.astype(odds, xp.float32)
    policy = weights / xp.sum(weights, axis=1, keepdims=True)
    return Decision(sample(policy, noise), policy, memory)


def size(sets: Array) -> Array:
    """The members of each set, counted in ever wider groups of bits."""
    pairs = sets - ((sets >> 1) & 0x55555555)
    fours = (pairs & 0x33333333) + ((pairs >> 2) & 0x33333333)
    eights = (fours + (fours >> 4)) & 0x0F0F0F0F
    sixteens = eights + (eights >> 8)
    return (sixteens + (sixteens >> 16)) & 0x3F


def per_member(total: Array, sets: Array) -> Array:
    """`total` over the size of each set, out of `WHOLE`."""
    return total * WHOLE // namespace(sets).where(sets == 0, 1, size(sets))


def fraction(sets: Array, kind: Array) -> Array:
    """The share of each set that is of a kind, whatever the number of copies."""
    return per_member(size(sets & kind), sets)


def maybe(sets: Array, kind: Array) -> Array:
    return (sets & kind) != 0


def surely(sets: Array, kind: Array) -> Array:
    return (sets != 0) & ((sets & ~kind) == 0)
