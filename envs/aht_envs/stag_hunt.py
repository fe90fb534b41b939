"""The repeated stag hunt, played for temporal objectives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from aht_envs.arrays import Array, constant, namespace, one_hot
from aht_envs.game import Game, Objective, Outcome, Spec
from aht_envs.palette import SEAT_COLOURS
from aht_envs.settings import setting

HARE, STAG = 0, 1
PREY = ("hare", "stag")
OBJECTIVES = {
    "sustained_stag": "F(both_stag & X(both_stag & G !unmirrored))",
    "handshake": "F(both_hare & X both_stag) & G !unmirrored",
    "both_modes": "F both_hare & F both_stag & G !unmirrored",
}


class HuntState(NamedTuple):
    time: Array  # [E]
    actions: Array  # [E, 2]: the last round's, or −1 before the first


@dataclass(frozen=True)
class StagHunt(Game[HuntState]):
    """A repeated stag hunt: a hare pays 3, and a stag 4 if both hunt it."""

    horizon: int = setting(20, "Rounds in an episode.", low=1, high=10_000)
    objective: str = setting("sustained_stag", "What both players want.", choices=OBJECTIVES)

    propositions = ("both_hare", "both_stag", "unmirrored")

    @property
    def spec(self) -> Spec:
        low = np.zeros(5, np.float32)
        return Spec(2, 2, low, low + 1, self.horizon, short_episode=self.horizon)

    @property
    def objectives(self) -> tuple[Objective, ...]:
        return (Objective(OBJECTIVES[self.objective], 0.9),) * 2

    def reset(self, noise: Array) -> HuntState:
        nothing = constant(np.full((noise.shape[0], 2), -1), noise)
        return HuntState(time=nothing[:, 0] + 1, actions=nothing)

    def step(self, state: HuntState, actions: Array, noise: Array) -> tuple[HuntState, Outcome]:
        xp = namespace(actions)
        together = xp.all(actions == STAG, axis=1, keepdims=True)
        reward = 3 * xp.astype(actions == HARE, xp.float32) + 4 * xp.astype(together, xp.float32)
        over = state.time + 1 >= self.horizon
        return HuntState(state.time + 1, actions), Outcome(
            reward, reward, over, xp.zeros_like(over)
        )

    def labels(self, state: HuntState) -> Array:
        xp, first, second = namespace(state.time), state.actions[:, 0], state.actions[:, 1]
        mirrored = first == second
        return xp.stack([mirrored & (first == HARE), mirrored & (first == STAG), ~mirrored], axis=1)

    def observe(self, state: HuntState) -> Array:
        """Both see the same: each seat's last action, one-hot, and whether the two differed."""
        xp = namespace(state.time)
        last = xp.reshape(one_hot(state.actions, 2), (-1, 4))
        seen = xp.astype(xp.concat([last, self.labels(state)[:, 2:]], axis=1), xp.float32)
        return xp.stack([seen, seen], axis=1)

    def text(self, state: HuntState) -> str:
        if state.time == 0:
            return f"round 0 of {self.horizon}"
        hunts = (
            f"{name}: {PREY[action]}" for name, action in zip("AB", state.actions, strict=True)
        )
        return f"round {state.time} of {self.horizon}  {'  '.join(hunts)}"

    def draw(self, state: HuntState) -> Image.Image:
        """The payoff table, with the last round's cell filled."""
        image = Image.new("RGB", (336, 336), "#fafaf9")
        pen, font = ImageDraw.Draw(image), ImageFont.load_default(22)
        joint = np.array(list(np.ndindex(2, 2)), np.int32)
        payoffs = self.step(self.reset(joint), joint, joint)[1].reward
        for (row, column), payoff in zip(joint, payoffs, strict=True):
            left, top = 88 + 116 * column, 52 + 116 * row
            fill = "#fde68a" if (row, column) == tuple(state.actions) else "white"
            pen.rectangle((left, top, left + 116, top + 116), fill, "#a8a29e")
            for seat, x in enumerate((left + 40, left + 76)):
                pen.text((x, top + 58), f"{payoff[seat]:g}", SEAT_COLOURS[seat], font, anchor="mm")
        for action, prey in enumerate(PREY):
            pen.text((46, 110 + 116 * action), prey, SEAT_COLOURS[0], font, anchor="mm")
            pen.text((146 + 116 * action, 28), prey, SEAT_COLOURS[1], font, anchor="mm")
        pen.text((168, 311), f"round {state.time} of {self.horizon}", "#44403c", font, anchor="mm")
        return image
