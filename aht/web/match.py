"""One game between a person and a partner."""

import sqlite3
from typing import Any

import numpy as np

from aht.core.trees import tree_index
from aht.web.faces import Face, Json
from aht.web.partners import Partner
from aht.web.store import Step, Store, unpack


class Match:
    """Goes on from wherever the store says that it is, and stores each step before showing it."""

    def __init__(
        self, row: sqlite3.Row, partner: Partner, face: Face[Any], store: Store, about: Json
    ) -> None:
        self.face, self.about, self.is_over = face, about, False
        self.is_quick = partner.is_quick
        self._id, self._seed, self._score = row["id"], row["seed"], row["score"]
        self._partner, self._store, self._log = partner, store, store.events(row["id"])
        carry = partner.deal(face.seat, self._seed)
        self._arrive(unpack(row["position"], carry) if row["position"] else carry)

    def sit_down(self) -> None:
        self._store.sit_down(self._id, self._state)

    def step(self, action: int) -> None:
        after = self._partner.step(self._carry, action, self._seed)
        table, is_over = tree_index(after.table, 0), bool(after.ended[0])
        step = Step(
            step=self.steps,
            actions=np.roll(table.actions, self.face.seat).tolist(),
            reward=float(table.score),
            effort=self.face.effort(self._state, action, table.state),
            event=self.face.event(table.state),
        )
        self._store.record(self._id, step, None if is_over else after)
        self._log += [step.event] if step.event else []
        self._score, self.is_over = self._score + step.reward, is_over
        self._arrive(after)

    def frame(self) -> Json:
        """All that the page is told of the game at this step."""
        return self.about | {
            "kind": self.face.kind,
            "step": self.steps,
            "max_steps": self.face.game.spec.max_steps,
            "score": self.face.points(self._score),
            "over": self.is_over,
            "board": self.face.board(self._state),
            "actions": self._carry.table.actions[0].tolist(),
            "log": self._log,
        }

    def _arrive(self, carry: Any) -> None:
        self._carry, self._state = carry, tree_index(carry.table.state, 0)
        self.steps, self.allowed = int(carry.table.length[0]), self.face.allowed(self._state)
