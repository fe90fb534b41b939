"""The rules of Hanabi (Bauza, 2010), with JaxMARL's actions.

A *set* of card identities is an int32 whose bit `colour · ranks + rank` marks a member. A card is
the set of its own identity, and no card is 0, so most rules are a few bitwise operations.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from aht_envs.arrays import (
    Array,
    constant,
    count,
    draw_below,
    indices,
    namespace,
    one_hot,
    pick,
    select,
)
from aht_envs.errors import UserError
from aht_envs.game import Outcome, Spec, TurnBasedGame
from aht_envs.hanabi import drawing, observation
from aht_envs.hanabi.observation import bits, from_bits
from aht_envs.settings import setting
from aht_envs.symmetry import Symmetry

WAIT, PLAY, DISCARD, COLOUR_HINT, RANK_HINT = 0, 1, 2, 4, 8
"""The kinds of move, as the bits that an observation shows."""


class HanabiState(NamedTuple):
    """E tables with P players, H slots in a hand and X identities. Slot 0 is the oldest."""

    deck: Array  # [E, cards]: the cards to draw after the deal, in order
    cards_left: Array  # [E]
    hands: Array  # [E, P, H]
    possible: Array  # [E, P, H]: the set that hints leave open for each card
    told: Array  # [E, P, H]: the `Move.named` bits of the hints that touched each card
    played: Array  # [E]: the set of all cards on the stacks
    score: Array  # [E]: how many those are
    discards: Array  # [E, X]: copies discarded or misplayed
    tokens: Array  # [E]
    lives: Array  # [E]
    turn: Array  # [E]: moves made
    turns_left: Array  # [E]: counts down once the deck is empty
    last_action: Array  # [E]: the no-op before the first move
    last_card: Array  # [E]: the card played or discarded
    last_touched: Array  # [E]: a bit for each slot that the hint matched
    last_informed: Array  # [E]: those of them that had not been told so before
    last_scored: Array  # [E] bool
    last_refunded: Array  # [E] bool: a completed stack gave a token back


class Move(NamedTuple):
    """What actions mean. Fields that do not apply are 0."""

    kind: Array
    slot: Array = 0
    """The bit of the slot played or discarded."""
    target: Array = 0
    """How many seats after the mover a hint's receiver sits."""
    named: Array = 0
    """Bit c for a hint of colour c; bit `colours` + r for a hint of rank r."""
    matches: Array = 0
    """The set that a hint touches."""


@dataclass(frozen=True)
class Hanabi(TurnBasedGame[HanabiState]):
    """Players who see every hand but their own build a stack of each colour, rank by rank.

    A masked action on one's own turn plays the oldest card instead, which is always allowed.
    A finished game no longer changes.
    """

    colours: int
    copies: tuple[int, ...]
    """Of each rank, in each colour."""
    full_hand: int
    """Cards in a hand with two or three players. More players hold one fewer."""
    max_tokens: int
    max_lives: int = 3
    players: int = setting(2, "Players at the table.", low=2, high=5)

    @property
    def ranks(self) -> int:
        return len(self.copies)

    @property
    def identities(self) -> int:
        return self.colours * self.ranks

    @property
    def hand_size(self) -> int:
        return self.full_hand - (self.players > 3)

    @property
    def deck_size(self) -> int:
        """Cards left after the deal."""
        return len(self.pack) - self.players * self.hand_size

    @property
    def any_card(self) -> int:
        """The set of all identities."""
        return (1 << self.identities) - 1

    @cached_property
    def pack(self) -> np.ndarray:
        """The identity of every card, in ascending order."""
        return np.repeat(np.arange(self.identities), self.copies * self.colours)

    def of_colour(self, colour: int) -> int:
        return ((1 << self.ranks) - 1) << (colour * self.ranks)

    def of_rank(self, rank: int) -> int:
        return sum(1 << identity for identity in range(rank, self.identities, self.ranks))

    @cached_property
    def moves(self) -> tuple[Move, ...]:
        """The meaning of each action."""
        others = range(1, self.players)
        colours = [(1 << c, self.of_colour(c)) for c in range(self.colours)]
        ranks = [(1 << (self.colours + r), self.of_rank(r)) for r in range(self.ranks)]
        return (
            *(Move(kind, 1 << slot) for kind in (DISCARD, PLAY) for slot in range(self.hand_size)),
            *(Move(COLOUR_HINT, 0, target, *hint) for target in others for hint in colours),
            *(Move(RANK_HINT, 0, target, *hint) for target in others for hint in ranks),
            Move(WAIT),
        )

    @cached_property
    def spec(self) -> Spec:
        size = observation.size(self)
        # Before the last draw, each hint spends a starting token or one that an earlier draw won.
        most_hints = self.max_tokens + self.deck_size - 1
        return Spec(
            num_seats=self.players,
            num_actions=len(self.moves),
            observation_low=np.zeros(size, np.float32),
            observation_high=np.ones(size, np.float32),
            max_steps=most_hints + self.deck_size + self.players,
            reset_noise=len(self.pack),
            short_episode=4 * self.max_lives,
        )

    @cached_property
    def symmetry(self) -> Symmetry:
        """The colours."""
        hints = [action for action, move in enumerate(self.moves) if move.kind == COLOUR_HINT]
        actions = np.reshape(hints, (-1, self.colours)).T
        return Symmetry(np.zeros(self.colours), observation.entries_by_colour(self), actions)

    def reset(self, noise: Array) -> HanabiState:
        # Ranking distinct keys by comparison is a shuffle that needs no sort.
        cards = len(self.pack)
        keys = draw_below(2**24, noise) * cards + indices(cards, noise)
        order = count(keys[:, None] < keys[..., None])
        return self._deal(constant(1 << self.pack, noise)[order])

    def step(self, state: HanabiState, actions: Array, noise: Array) -> tuple[HanabiState, Outcome]:
        xp = namespace(actions)
        action = pick(actions, self.mover(state))
        action = xp.where(pick(self._allowed(state), action), action, self.hand_size)
        move = self.meaning(action)
        after = self._use_card(self._give_hint(state, move), move)
        after = after._replace(
            turn=state.turn + 1,
            turns_left=xp.where(after.cards_left == 0, state.turns_left - 1, state.turns_left),
            last_action=action,
        )
        over = self.is_over(state)
        after = HanabiState(*(select(over, *pair) for pair in zip(state, after, strict=True)))

        gain = xp.astype(_points(after) - _points(state), xp.float32)
        reward = xp.stack([gain] * self.players, axis=1)
        return after, Outcome(reward, reward, self.is_over(after), xp.zeros_like(over))

    def observe(self, state: HanabiState) -> Array:
        return observation.observe(self, state)

    def legal(self, state: HanabiState) -> Array:
        on_turn = one_hot(self.mover(state), self.players)[..., None]
        waiting = indices(len(self.moves), on_turn) == len(self.moves) - 1
        return namespace(on_turn).where(on_turn, self._allowed(state)[:, None], waiting)

    def mover(self, state: HanabiState) -> Array:
        return state.turn % self.players

    def is_over(self, state: HanabiState) -> Array:
        return (state.lives == 0) | (state.played == self.any_card) | (state.turns_left == 0)

    def meaning(self, action: Array) -> Move:
        """The move of each action in an array."""
        rows = constant(self.moves, action)[action]
        return Move(*(rows[..., field] for field in range(len(Move._fields))))

    def playable(self, played: Array) -> Array:
        """The set of cards that fit on the stacks."""
        return ((played << 1) | self.of_rank(0)) & ~played & self.any_card

    def start_from(self, arrays: Mapping[str, np.ndarray]) -> HanabiState:
        if set(arrays) != {"deck"}:
            raise UserError(f"An initial state needs ['deck'], not {list(arrays)}.")
        deck, shape = arrays["deck"], (len(self.pack), 2)
        if deck.shape[1:] != shape or not (
            np.isin(deck[..., 0], range(self.colours)).all()
            and np.isin(deck[..., 1], range(self.ranks)).all()
        ):
            raise UserError(
                f"deck must have shape {shape}: for each card, "
                f"a colour from 0 to {self.colours - 1} and a rank from 0 to {self.ranks - 1}."
            )
        identity = (deck @ [self.ranks, 1]).astype(np.int32)
        if (np.sort(identity) != self.pack).any():
            raise UserError(f"deck must hold {self.copies} copies of the ranks of each colour.")
        return self._deal(np.left_shift(1, identity, dtype=np.int32))

    def text(self, state: HanabiState) -> str:
        return drawing.text(self, state)

    def draw(self, state: HanabiState) -> Image:
        return drawing.draw(self, state)

    def _deal(self, cards: Array) -> HanabiState:
        xp, envs = namespace(cards), cards.shape[0]
        hands = xp.reshape(cards[:, : -self.deck_size], (envs, self.players, self.hand_size))
        zero = xp.zeros_like(cards[:, 0])
        return HanabiState(
            deck=cards[:, -self.deck_size :],
            cards_left=zero + self.deck_size,
            hands=hands,
            possible=xp.full_like(hands, self.any_card),
            told=xp.zeros_like(hands),
            played=zero,
            score=zero,
            discards=xp.zeros_like(cards[:, : self.identities]),
            tokens=zero + self.max_tokens,
            lives=zero + self.max_lives,
            turn=zero,
            turns_left=zero + self.players + 1,  # The turn that draws the last card counts too.
            last_action=zero + len(self.moves) - 1,
            last_card=zero,
            last_touched=zero,
            last_informed=zero,
            last_scored=zero != 0,
            last_refunded=zero != 0,
        )

    def _allowed(self, state: HanabiState) -> Array:
        """The mover's mask, [E, A]."""
        xp, mover = namespace(state.turn), self.mover(state)
        move = Move(*(constant(column, mover) for column in zip(*self.moves, strict=True)))
        tokens = state.tokens[:, None]
        filled = from_bits(pick(state.hands, mover) != 0)[:, None]
        allowed = ((move.slot & filled) != 0) & ((move.kind == PLAY) | (tokens < self.max_tokens))
        held = reduce(or_, xp.unstack(state.hands, axis=-1))
        for target in range(1, self.players):
            touches = (pick(held, (mover + target) % self.players)[:, None] & move.matches) != 0
            allowed = allowed | ((move.target == target) & touches & (tokens > 0))
        return allowed

    def _give_hint(self, state: HanabiState, move: Move) -> HanabiState:
        """The effects of a hint. Other moves match nothing, and so have none."""
        xp = namespace(move.kind)
        receiver = (self.mover(state) + move.target) % self.players
        addressed = one_hot(receiver, self.players)[..., None]
        matches = xp.where(addressed, move.matches[:, None, None], 0)
        touched = (state.hands & matches) != 0
        told = xp.where(touched, state.told | move.named[:, None, None], state.told)
        return state._replace(
            possible=state.possible & xp.where(touched, matches, ~matches),
            told=told,
            tokens=xp.where(move.target > 0, state.tokens - 1, state.tokens),
            last_touched=from_bits(pick(touched, receiver)),
            last_informed=from_bits(pick(told != state.told, receiver)),
        )

    def _use_card(self, state: HanabiState, move: Move) -> HanabiState:
        """The effects of a play or a discard. A hint uses no card, and so has none."""
        xp, used = namespace(move.kind), move.slot != 0
        own = one_hot(self.mover(state), self.players)[..., None] & used[:, None, None]
        slot, chosen = 1 << indices(self.hand_size, used), move.slot[:, None, None]
        card = xp.sum(xp.where(own & (slot == chosen), state.hands, 0), axis=(1, 2), dtype=xp.int32)
        scored = (move.kind == PLAY) & ((card & self.playable(state.played)) != 0)
        completed = scored & ((card & self.of_rank(self.ranks - 1)) != 0)
        refunded = completed & (state.tokens < self.max_tokens)
        thrown = xp.where(scored, 0, card)
        drawn = pick(state.deck, self.deck_size - state.cards_left)

        def close_gap(slots: Array, new: Array) -> Array:
            moved = xp.where(slot == slot[-1], new[:, None, None], xp.roll(slots, -1, axis=-1))
            return xp.where(own & (slot >= chosen), moved, slots)

        return state._replace(
            cards_left=xp.where(used & (drawn != 0), state.cards_left - 1, state.cards_left),
            hands=close_gap(state.hands, drawn),
            possible=close_gap(state.possible, xp.where(drawn == 0, drawn, self.any_card)),
            told=close_gap(state.told, xp.zeros_like(drawn)),
            played=xp.where(scored, state.played | card, state.played),
            score=xp.where(scored, state.score + 1, state.score),
            discards=state.discards + bits(thrown, self.identities),
            tokens=xp.where(refunded | (move.kind == DISCARD), state.tokens + 1, state.tokens),
            lives=xp.where((move.kind == PLAY) & ~scored, state.lives - 1, state.lives),
            last_card=card,
            last_scored=scored,
            last_refunded=refunded,
        )


def _points(state: HanabiState) -> Array:
    """The return so far: losing the last life forfeits the score."""
    return namespace(state.score).where(state.lives > 0, state.score, 0)
