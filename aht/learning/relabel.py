"""Play through a symmetry of the game."""

from typing import NamedTuple

import numpy as np

from aht.core.agent import Inputs
from aht_envs import Spec
from aht_envs.arrays import Array, namespace, pick, reorder
from aht_envs.symmetry import Symmetry


class Relabelling(NamedTuple):
    """For each of B players, the true entry or action behind each one that it is shown."""

    entries: Array  # [B, D]
    actions: Array  # [B, A]

    @classmethod
    def of(cls, symmetry: Symmetry, labels: Array, spec: Spec) -> "Relabelling":
        """For a network, which reads only the entries that vary."""
        place = np.zeros(spec.observation_size, int)
        place[spec.varying] = np.arange(len(spec.varying))
        changing = np.isin(symmetry.entries[0], spec.varying)
        compact = symmetry._replace(entries=place[symmetry.entries[:, changing]])
        entries = compact.true_entries(labels, len(spec.varying))
        return cls(entries, symmetry.true_actions(labels, spec.num_actions))

    def inputs(self, true: Inputs) -> Inputs:
        xp = namespace(self.actions)
        shown = xp.astype(xp.argsort(self.actions, axis=1), xp.int32)
        own = pick(shown, true.previous_action)
        others = reorder(shown, true.others_previous_actions)
        return true._replace(
            observation=reorder(true.observation, self.entries),
            legal=reorder(true.legal, self.actions),
            previous_action=xp.where(true.start, 0, own),
            others_previous_actions=xp.where(true.start[:, None], 0, others),
        )

    def true_action(self, chosen: Array) -> Array:
        return pick(self.actions, chosen)
