"""What a person is shown of each game. Nothing else about a state ever reaches a page.

Players are listed from the person's seat, so the first is always the person.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from aht.runs.config import Task
from aht_envs import Game, UserError
from aht_envs.hanabi import Hanabi, HanabiState
from aht_envs.hanabi import rules as hanabi
from aht_envs.lbf import Foraging, ForagingState
from aht_envs.lbf import rules as lbf
from aht_envs.overcooked import Overcooked, OvercookedState
from aht_envs.overcooked import layouts as tiles
from aht_envs.overcooked import rules as overcooked

Json = dict[str, Any]
Rules = TypeVar("Rules", bound=Game[Any])

WAITED, FUTILE, ACTED = "waited", "futile", "acted"
"""The efforts that a study's filters count."""


@dataclass(frozen=True)
class Face(ABC, Generic[Rules]):
    """One game from one seat. States are NumPy, without a batch axis."""

    kind: ClassVar[str]
    real_time: ClassVar[bool] = False

    game: Rules
    seat: int

    @abstractmethod
    def board(self, state: Any) -> Json: ...

    @property
    @abstractmethod
    def idle_action(self) -> int:
        """What the person submits by doing nothing."""

    def allowed(self, state: Any) -> list[int]:
        """The person's choices; none while it is another's turn. Blocked moves count as choices."""
        return list(range(self.game.spec.num_actions))

    def effort(self, before: Any, action: int, after: Any) -> str | None:
        """What the person's action amounted to, or None if it was another's turn."""
        return WAITED if action == self.idle_action else ACTED

    def event(self, after: Any) -> Json | None:
        """The step as a line of the page's log, if the game keeps one."""
        return None

    def points(self, score: float) -> int:
        """A return as the page shows it."""
        return round(score)

    def _from_seat(self, by_seat: np.ndarray) -> list[Any]:
        return np.roll(by_seat, -self.seat, axis=0).tolist()


class ForagingFace(Face[Foraging]):
    kind = "lbf"
    idle_action = lbf.NO_OP

    def board(self, state: ForagingState) -> Json:
        players = zip(*map(self._from_seat, (state.agent_pos, state.agent_level)), strict=True)
        foods = (part.tolist() for part in (state.food_pos, state.food_level, state.eaten))
        return {
            "side": self.game.side,
            "players": [{"x": x, "y": y, "level": level} for (y, x), level in players],
            "foods": [
                {"x": x, "y": y, "level": level, "eaten": eaten}
                for (y, x), level, eaten in zip(*foods, strict=True)
            ],
        }

    def effort(self, before: ForagingState, action: int, after: ForagingState) -> str | None:
        if action == lbf.LOAD and (before.eaten == after.eaten).all():
            return FUTILE
        return super().effort(before, action, after)

    def points(self, score: float) -> int:
        """Out of 100, since a best return of 0.5 means little to a participant."""
        return round(200 * score)


class KitchenFace(Face[Overcooked]):
    kind = "overcooked"
    real_time = True
    idle_action = overcooked.STAY

    def board(self, state: OvercookedState) -> Json:
        kitchen, now = self.game.kitchen, state.tiles.tolist()

        def place(cell: int) -> Json:
            return {"x": cell % kitchen.width, "y": cell // kitchen.width}

        chefs = zip(*map(self._from_seat, (state.cell, state.facing, state.held)), strict=True)
        return {
            "rows": kitchen.rows,
            "players": [
                place(cell) | {"facing": facing, "held": held} for cell, facing, held in chefs
            ],
            "items": [
                place(cell) | {"item": now[cell] - tiles.COUNTER}
                for cell in kitchen.changing
                if tiles.COUNTER < now[cell] < tiles.POT
            ],
            "pots": [
                place(cell)
                | {
                    "onions": tiles.EMPTY_POT - max(now[cell], tiles.FULL_POT),
                    "cooked": max(tiles.FULL_POT - now[cell], 0) / (tiles.FULL_POT - tiles.POT),
                }
                for cell in kitchen.changing
                if now[cell] >= tiles.POT
            ],
        }

    def effort(self, before: OvercookedState, action: int, after: OvercookedState) -> str | None:
        if action == overcooked.INTERACT and before.held[self.seat] == after.held[self.seat]:
            return FUTILE
        return super().effort(before, action, after)


class HanabiFace(Face[Hanabi]):
    """Of the person's own cards it tells only what hints have told, and of the deck its size."""

    kind = "hanabi"

    @property
    def idle_action(self) -> int:
        return len(self.game.moves) - 1

    def board(self, state: HanabiState) -> Json:
        game = self.game
        hands = zip(*map(self._from_seat, (state.hands, state.possible)), strict=True)
        return {
            "copies": game.copies,
            "stacks": [
                (int(state.played) & game.of_colour(c)).bit_count() for c in range(game.colours)
            ],
            "discards": state.discards.reshape(game.colours, game.ranks).tolist(),
            "hands": [
                [
                    _knowledge(game, possible) | ({"card": self._card(card)} if player else {})
                    for card, possible in zip(*hand, strict=True)
                    if card
                ]
                for player, hand in enumerate(hands)
            ],
            "tokens": [int(state.tokens), game.max_tokens],
            "lives": [int(state.lives), game.max_lives],
            "deck": int(state.cards_left),
            "turns_left": None if state.cards_left else int(state.turns_left),
            "mover": self._player(int(game.mover(state))),
            "moves": [{"action": a} | self._move(a, self.seat) for a in self.allowed(state)],
        }

    def allowed(self, state: HanabiState) -> list[int]:
        if self.game.mover(state) != self.seat or self.game.is_over(state):
            return []
        batch = HanabiState(*(np.asarray(part)[None] for part in state))
        return np.flatnonzero(self.game.legal(batch)[0, self.seat]).tolist()

    def effort(self, before: HanabiState, action: int, after: HanabiState) -> str | None:
        return ACTED if self.game.mover(before) == self.seat else None

    def event(self, after: HanabiState) -> Json:
        mover = (int(after.turn) - 1) % self.game.players
        move = {"by": self._player(mover)} | self._move(int(after.last_action), mover)
        if move["kind"] == "hint":
            slots = range(self.game.hand_size)
            return move | {"touched": [s for s in slots if after.last_touched >> s & 1]}
        return move | {"card": self._card(int(after.last_card)), "scored": bool(after.last_scored)}

    def _move(self, action: int, mover: int) -> Json:
        move = self.game.moves[action]
        if move.slot:
            kind = "play" if move.kind == hanabi.PLAY else "discard"
            return {"kind": kind, "slot": move.slot.bit_length() - 1}
        named, colours = move.named.bit_length() - 1, self.game.colours
        about = {"colour": named} if named < colours else {"rank": named - colours}
        return {"kind": "hint", "to": self._player(mover + move.target)} | about

    def _card(self, card: int) -> Json:
        colour, rank = divmod(card.bit_length() - 1, self.game.ranks)
        return {"colour": colour, "rank": rank}

    def _player(self, seat: int) -> int:
        return (seat - self.seat) % self.game.players


@cache
def _knowledge(game: Hanabi, possible: int) -> Json:
    """The colours and ranks that hints leave open for a card."""
    return {
        "colours": [c for c in range(game.colours) if possible & game.of_colour(c)],
        "ranks": [r for r in range(game.ranks) if possible & game.of_rank(r)],
    }


FACES: dict[type, type[Face[Any]]] = {
    Foraging: ForagingFace,
    Overcooked: KitchenFace,
    Hanabi: HanabiFace,
}


def face_type(task: Task) -> type[Face[Any]]:
    for rules, face in FACES.items():
        if isinstance(task.game, rules) and not task.game.spec.step_noise:
            return face
    raise UserError(f"There is no page for {task.name}: people play LBF, Overcooked and Hanabi.")
