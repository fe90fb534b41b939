"""Bots that follow the first rule of a list that applies (Walton-Rivers et al., 2017).

A list is a set of parameters, so all of them act as one bank. A rule names a set of actions, as
the bits of an integer.
"""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

import numpy as np

from aht.core.agent import Decision, Inputs, register_agent
from aht.core.backend import Params
from aht.teammates.hanabi.view import WHOLE, Bot, Sight, decide, fraction, maybe, surely
from aht_envs.arrays import Array, argmax, count, indices, namespace, pick, select
from aht_envs.hanabi.observation import bits, from_bits


class Rule(IntEnum):
    """A card's chance is the share of its possible identities that are playable."""

    PLAY_SURE = 0
    PLAY_LIKELY = auto()
    """With a life to spare, a card whose chance reaches `percent`."""
    PLAY_BEST = auto()
    """The likeliest of those."""
    PLAY_RECKLESSLY = auto()
    """A card whose chance exceeds `percent`, even on the last life."""
    PLAY_AT_THE_END = auto()
    """With a life to spare and no deck, a card with any chance."""
    HINT_PLAYABLE = auto()
    """Any hint that touches a playable card, even if it tells nothing new."""
    HINT_FIRST = auto()
    """Likewise, for the first playable card."""
    HINT_FIRST_NEW = auto()
    """The rank, or else the colour, of the first playable card that lacks one of them."""
    HINT_OLD = auto()
    """With fewer than `few_tokens`, any hint that touches a card already on the stacks."""
    HINT_INFORMATIVE = auto()
    """Any hint that narrows a card it touches."""
    HINT_MOST = auto()
    """A hint that narrows the most such cards."""
    HINT_ANY = auto()
    DISCARD_USELESS = auto()
    DISCARD_OLDEST = auto()
    """The first card that no hint has touched, or else the first card."""
    DISCARD_WEIGHTED = auto()
    """In proportion to the share of a card's identities that are already on the stacks."""
    DISCARD_ANY = auto()
    WAIT = auto()


LAST_RESORTS = (Rule.DISCARD_ANY, Rule.HINT_ANY, Rule.WAIT)


def rule_list(*rules: Rule, percent: int = 60, few_tokens: int = 4) -> Params:
    """The parameters of a bot that tries `rules` in order."""
    order = list(dict.fromkeys([*rules, *LAST_RESORTS]))
    priority = np.zeros(len(Rule), np.int32)
    priority[order] = range(len(order), 0, -1)
    return {
        "priority": priority,
        "percent": np.array(percent, np.int32),
        "few_tokens": np.array(few_tokens, np.int32),
    }


@register_agent
@dataclass(frozen=True)
class RuleList(Bot):
    """Draws among the legal actions of the highest rule that has any."""

    kind = "hanabi_rule_list"

    def act(self, params: Params, memory: Any, inputs: Inputs, noise: Array) -> Decision:
        xp, sight, slots = namespace(noise), inputs.observation, self.hand_size
        named = {
            **self._discards(sight),
            **{rule: chosen << slots for rule, chosen in self._plays(params, sight).items()},
            **{rule: chosen << 2 * slots for rule, chosen in self._hints(params, sight).items()},
            Rule.WAIT: xp.full_like(sight.turn, 1 << (self.noise_size - 1)),
        }
        options = xp.stack([named[rule] for rule in Rule], axis=1)
        options = options & from_bits(inputs.legal)[:, None]
        rule = argmax(xp.where(options != 0, params["priority"], 0))
        odds = bits(pick(options, rule), self.noise_size)
        old = fraction(sight.possible, sight.played[:, None])
        weighted = xp.concat([odds[:, :slots] * old, odds[:, slots:]], axis=1)
        return decide(select(rule == int(Rule.DISCARD_WEIGHTED), weighted, odds), memory, noise)

    def _plays(self, params: Params, sight: Sight) -> dict[Rule, Array]:
        xp, spare_life = namespace(sight.turn), sight.lives[:, None] >= 2
        chance = fraction(sight.possible, self.game.playable(sight.played)[:, None])
        threshold = params["percent"] * (WHOLE // 100)
        likely = spare_life & (chance >= threshold)
        slots = {
            Rule.PLAY_SURE: chance == WHOLE,
            Rule.PLAY_LIKELY: likely,
            Rule.PLAY_BEST: likely & (chance == xp.max(chance, axis=1, keepdims=True)),
            Rule.PLAY_RECKLESSLY: chance > threshold,
            Rule.PLAY_AT_THE_END: spare_life & (sight.cards_left[:, None] == 0) & (chance > 0),
        }
        return {rule: from_bits(flags) for rule, flags in slots.items()}

    def _hints(self, params: Params, sight: Sight) -> dict[Rule, Array]:
        xp, hints = namespace(sight.turn), self.hints(sight.turn)
        cards, playable = sight.partner_cards, self.game.playable(sight.played)[:, None]
        touched = maybe(cards[:, None], hints)  # [B, K, H]
        narrowed = count(touched & maybe(sight.partner_possible[:, None], ~hints))
        most = xp.max(narrowed, axis=1, keepdims=True)

        def touching(kind: Array) -> Array:
            return from_bits(xp.any(maybe(cards[:, None] & kind[:, None], hints), axis=-1))

        # `told` has a bit per hint too, in the same order.
        about_card = from_bits(maybe(sight.assumed_cards[..., None], hints[:, 0]))
        about_playable = xp.where(maybe(sight.assumed_cards, playable), about_card, 0)
        untold = _first(about_playable & ~sight.partner_told)
        untold_rank = untold >> self.colours << self.colours
        short_of_tokens = sight.tokens < params["few_tokens"]
        return {
            Rule.HINT_PLAYABLE: touching(playable),
            Rule.HINT_FIRST: _first(about_playable),
            Rule.HINT_FIRST_NEW: xp.where(untold_rank != 0, untold_rank, untold),
            Rule.HINT_OLD: xp.where(short_of_tokens, touching(sight.played[:, None]), 0),
            Rule.HINT_INFORMATIVE: from_bits(narrowed > 0),
            Rule.HINT_MOST: from_bits((narrowed > 0) & (narrowed == most)),
            Rule.HINT_ANY: xp.full_like(sight.turn, (1 << (self.colours + self.ranks)) - 1),
        }

    def _discards(self, sight: Sight) -> dict[Rule, Array]:
        xp, useless = namespace(sight.turn), sight.played | self.exhausted(sight)
        untouched = _first(xp.where(sight.told == 0, 1 << indices(self.hand_size, useless), 0))
        return {
            Rule.DISCARD_USELESS: from_bits(surely(sight.possible, useless[:, None])),
            Rule.DISCARD_OLDEST: xp.where(untouched == 0, 1, untouched),
            Rule.DISCARD_WEIGHTED: from_bits(maybe(sight.possible, sight.played[:, None])),
            Rule.DISCARD_ANY: xp.full_like(sight.turn, (1 << self.hand_size) - 1),
        }


def _first(values: Array) -> Array:
    """The first entry of each row that is not 0, if any."""
    xp = namespace(values)
    return pick(values, argmax(xp.astype(values != 0, xp.int32)))
