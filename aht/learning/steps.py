"""One side's steps beside their true results, before any critic has judged them."""

from typing import NamedTuple

from aht.core.agent import Inputs
from aht.core.trees import tree_index, tree_reshape
from aht.learning.collector import Stream
from aht.learning.records import Rollout, Track
from aht.learning.samples import Samples, swap_axes
from aht_envs.arrays import Array, indices, namespace


class Steps(NamedTuple):
    """[T, B, ...]."""

    track: Track
    next_inputs: Inputs
    """After the step and before any reset, so with its reward and the others' actions."""
    terminated: Array
    truncated: Array
    member: Array
    term: Array

    @classmethod
    def of(cls, stream: Stream, rollout: Rollout, side: int) -> "Steps":
        track, seats = rollout.tracks[side], stream.sides[side].seats
        xp, shape = namespace(track.action), track.action.shape
        after = tree_reshape(rollout.after, 2, (-1,))
        never = xp.zeros_like(after.seat, dtype=xp.bool)
        next_inputs = stream.inputs(after, never, stream.sides[side].views[0])[side]
        return cls(
            track=track,
            next_inputs=tree_reshape(next_inputs, 1, shape),
            terminated=xp.repeat(rollout.terminated, seats, axis=1),
            truncated=xp.repeat(rollout.truncated, seats, axis=1),
            member=xp.reshape(stream.by_side(after.members)[side], shape),
            term=xp.broadcast_to(indices(shape[1], never) % seats, shape),
        )

    def samples(self, *, head: Array, value: Array, target: Array, signal: Array) -> Samples:
        """With a critic's verdicts, [T, B]."""
        xp, track = namespace(value), self.track
        by_time = Samples(
            inputs=track.inputs,
            memory=None,
            action=track.action,
            log_probability=xp.log(track.probability),
            member=self.member,
            head=head,
            value=value,
            target=target,
            signal=signal,
            **dict.fromkeys(("weight", "exploration", "emphasis"), xp.ones_like(value)),
            term=self.term,
        )
        return swap_axes(by_time)._replace(memory=tree_index(track.memory, 0))
