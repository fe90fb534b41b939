"""JaxAHT's partial port of Arthur O'Dwyer's SmartBot, quirks included."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aht.core.agent import Decision, Inputs, register_agent
from aht.core.backend import Params
from aht.teammates.hanabi.view import (
    WHOLE,
    Bot,
    Sight,
    decide,
    fraction,
    maybe,
    per_member,
    size,
    surely,
)
from aht_envs.arrays import Array, argmax, count, indices, namespace, one_hot, pick, select
from aht_envs.hanabi.observation import bits, from_bits
from aht_envs.hanabi.rules import RANK_HINT

PLAYABLE_BONUS = 100
"""What making a card surely playable is worth, in identities ruled out."""


class Notes(NamedTuple):
    """What conventions say about each own card, [B, H]."""

    inferred: Array
    safe: Array
    """Whether the card has been next to go without drawing a warning."""


class Kinds(NamedTuple):
    """Sets of identities, [B, 1]."""

    playable: Array
    dead: Array
    """Already played, or above a rank with no copy left."""
    valuable: Array
    """Still needed, and down to its last copy."""

    def settled(self, sets: Array) -> Array:
        return surely(sets, self.playable) | surely(sets, self.dead)

    def next_to_go(self, sets: Array) -> Array:
        """[B, H], true at the unsettled slot most likely to be dead."""
        merit = namespace(sets).where(self.settled(sets), -1, fraction(sets, self.dead))
        return one_hot(argmax(merit), sets.shape[1])


class Option(NamedTuple):
    applies: Array  # [B] bool
    action: Array  # [B]


@register_agent
@dataclass(frozen=True)
class SmartBot(Bot):
    """Reads a hint as "play the newest card touched", or as a warning about its next discard.

    It gambles once the deck is down to `gamble_deck`, or to `bold_gamble_deck` with all its lives.
    """

    kind = "hanabi_smartbot"

    def initial_memory(self, players: int, dtype: Any = np.float32) -> Notes:
        shape = (players, self.hand_size)
        return Notes(np.full(shape, self.game.any_card, np.int32), np.zeros(shape, bool))

    def act(self, params: Params, memory: Notes, inputs: Inputs, noise: Array) -> Decision:
        xp, sight, legal = namespace(noise), inputs.observation, inputs.legal
        kinds, (public, partner) = self._kinds(sight), self._public_sets(sight)
        own, notes = self._infer(sight, kinds, public, self._follow_cards(sight, memory))

        deck = self.game.deck_size - sight.score - xp.sum(sight.discards, axis=1, dtype=xp.int32)
        unhurt = sight.lives == self.game.max_lives
        late = deck <= xp.where(unhurt, params["bold_gamble_deck"], params["gamble_deck"])
        gamble = _best(fraction(own, kinds.playable), self.hand_size)
        warning = self._warning(sight, kinds, partner)
        newest_rank = self._rank_hint(sight.assumed_cards[:, -1])
        # A safe card outranks any fraction.
        dispensable = fraction(own, kinds.dead) + xp.astype(notes.safe, xp.int32) * 2 * WHOLE
        options = [
            self._sure_play(kinds, own, public),
            _only_if(deck <= 0, gamble),
            self._best_hint(sight, kinds, partner, legal, warning),
            _only_if(pick(legal, warning.action), warning),
            _only_if(late, gamble),
            Option((sight.tokens == self.max_tokens) & pick(legal, newest_rank), newest_rank),
            _best(xp.astype(surely(own, kinds.dead), xp.int32), 0),
        ]
        action = argmax(dispensable)
        for option in reversed(options):
            action = xp.where(option.applies, option.action, action)
        chosen = one_hot(action, self.noise_size)
        return decide(select(pick(legal, action), chosen, legal), notes, noise)

    def _kinds(self, sight: Sight) -> Kinds:
        lost = self.exhausted(sight) & ~sight.played
        blocked, below_top = 0, ~self.game.of_rank(self.ranks - 1)
        for _ in range(self.ranks - 1):
            blocked = ((lost | blocked) & below_top) << 1
        dead = sight.played | blocked
        valuable = from_bits(self.copies_left(sight) <= 1) & ~dead
        return Kinds(self.game.playable(sight.played)[:, None], dead[:, None], valuable[:, None])

    def _public_sets(self, sight: Sight) -> tuple[Array, Array]:
        """Both hands' sets, less what both players can rule out by counting."""
        sets = namespace(sight.turn).concat([sight.possible, sight.partner_possible], axis=1)
        left = self.copies_left(sight)
        # A pass matters only if the one before pinned down another card, so this many suffice.
        for _ in range(2 * self.hand_size):
            sets = _eliminate(sets, left)
        return sets[:, : self.hand_size], sets[:, self.hand_size :]

    def _follow_cards(self, sight: Sight, notes: Notes) -> Notes:
        """Move the notes along with the cards, if the last move took one from this hand."""
        xp, slot = namespace(sight.turn), indices(self.hand_size, sight.turn)
        used = ~sight.on_turn & (sight.last_action < 2 * self.hand_size)
        moved = used[:, None] & (slot >= sight.last_action[:, None] % self.hand_size)
        new = slot == self.hand_size - 1
        inferred = xp.where(new, self.game.any_card, xp.roll(notes.inferred, -1, axis=1))
        safe = ~new & xp.roll(notes.safe, -1, axis=1)
        return Notes(xp.where(moved, inferred, notes.inferred), xp.where(moved, safe, notes.safe))

    def _infer(
        self, sight: Sight, kinds: Kinds, public: Array, notes: Notes
    ) -> tuple[Array, Notes]:
        """The own sets and the new notes. Even the bot's own move counts as "no warning"."""
        xp, inferred = namespace(public), notes.inferred
        unseen = self.copies_left(sight) - _tally(sight.partner_cards, self.game.identities)
        own = _eliminate(xp.where(maybe(public, inferred), public & inferred, public), unseen)
        at_risk = kinds.next_to_go(own)

        informed = sight.on_turn[:, None] & (bits(sight.last_informed, self.hand_size) == 1)
        has_sure_play = xp.any(surely(public, kinds.playable), axis=1, keepdims=True)
        meant = _newest(informed & maybe(public, kinds.playable)) & ~has_sure_play
        own, inferred = (_narrow(sets, meant, kinds.playable) for sets in (own, inferred))

        about_rank = self.game.meaning(sight.last_action).kind == RANK_HINT
        warned = at_risk & informed & about_rank[:, None]
        own, inferred = (_narrow(sets, warned, kinds.valuable) for sets in (own, inferred))

        unwarned = ((sight.turn > 0) & ~xp.any(warned, axis=1))[:, None]
        cleared = unwarned & kinds.next_to_go(own)
        own = _narrow(own, cleared, ~kinds.valuable)
        # The benchmark notes this on the earlier candidate, which may be another card.
        inferred = _narrow(inferred, unwarned & at_risk, ~kinds.valuable)
        return own, Notes(inferred, (notes.safe | cleared) & ~warned)

    def _sure_play(self, kinds: Kinds, own: Array, public: Array) -> Option:
        """Prefer a card that is not publicly known to be playable, then a low rank."""
        xp, identities = namespace(own), self.game.identities
        from_top = self.ranks - indices(identities, own) % self.ranks
        lowness = per_member(xp.sum(bits(own, identities) * from_top, axis=-1, dtype=xp.int32), own)
        merit = xp.where(surely(public, kinds.playable), lowness, lowness + self.ranks * WHOLE)
        return _best(xp.where(surely(own, kinds.playable), merit, 0), self.hand_size)

    def _warning(self, sight: Sight, kinds: Kinds, partner: Array) -> Option:
        """The rank hint that saves a valuable card which the partner would discard next."""
        xp = namespace(partner)
        merit = xp.where(maybe(partner, kinds.valuable), 0, 1 + fraction(partner, kinds.dead))
        discards, slot = _only_if(~xp.any(kinds.settled(partner), axis=1), _best(merit, 0))
        card = pick(sight.assumed_cards, slot)
        return Option(discards & maybe(card, kinds.valuable[:, 0]), self._rank_hint(card))

    def _best_hint(
        self, sight: Sight, kinds: Kinds, partner: Array, legal: Array, warning: Option
    ) -> Option:
        """The hint that tells most, unless it would be read as a call for a bad play."""
        xp, hints, first = namespace(partner), self.hints(partner), 2 * self.hand_size
        cards, before = sight.partner_cards[:, None], partner[:, None]
        touched, playable = maybe(cards, hints), kinds.playable[:, None]  # [B, K, H]
        after = before & xp.where(touched, hints, ~hints)
        revealed = count(surely(after, playable) & ~surely(before, playable))
        meant = _newest(touched & maybe(after, playable) & maybe(after, ~playable))
        misleads = xp.any(meant & ~maybe(cards, playable), axis=-1) & (revealed == 0)
        value = xp.sum(size(before & ~after), axis=-1, dtype=xp.int32) + PLAYABLE_BONUS * revealed
        reserved = warning.applies[:, None] & one_hot(warning.action, self.noise_size)
        return _best(xp.where((legal & ~reserved)[:, first:-1] & ~misleads, value, 0), first)

    def _rank_hint(self, card: Array) -> Array:
        identity = size(card - 1)
        return 2 * self.hand_size + self.colours + identity % self.ranks


def _best(merit: Array, first_action: int) -> Option:
    """The first of the actions with the largest merit [B, K], if that is positive."""
    return Option(namespace(merit).any(merit > 0, axis=1), first_action + argmax(merit))


def _only_if(condition: Array, option: Option) -> Option:
    return Option(condition & option.applies, option.action)


def _newest(flags: Array) -> Array:
    """Keep only the last true entry along the slots."""
    return (from_bits(flags)[..., None] >> indices(flags.shape[-1], flags)) == 1


def _narrow(sets: Array, slots: Array, kind: Array) -> Array:
    """In the given slots, keep the members of a kind, unless none would remain."""
    return namespace(sets).where(slots & maybe(sets, kind), sets & kind, sets)


def _tally(cards: Array, identities: int) -> Array:
    """[B, X]: the copies of each identity among cards [B, S]."""
    xp = namespace(cards)
    return xp.sum(bits(cards, identities), axis=1, dtype=xp.int32)


def _eliminate(sets: Array, copies: Array) -> Array:
    """From the sets that leave a choice, drop identities whose copies are all pinned down."""
    xp, undecided = namespace(sets), (sets & (sets - 1)) != 0
    pinned = _tally(xp.where(undecided, 0, sets), copies.shape[1])
    return xp.where(undecided, sets & from_bits(pinned < copies)[:, None], sets)
