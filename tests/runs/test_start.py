"""Training that starts from a saved agent."""

import numpy as np
import pytest

import aht
from support import assert_same

QUICK = {"preset": "smoke", "backend": "torch", "progress": False, "steps": 256}


def train(out, **options):
    return aht.train("ppo_ego", "levers", teammates="always_1", out=out, **QUICK | options)


def weights(run):
    return tuple(team.to_numpy().policy(0).params for team in run.output("agent"))


def test_each_seed_starts_from_its_own_and_keeps_a_copy(tmp_path):
    source = train(tmp_path / "source", seeds=2, seed=7)
    wanted, still = weights(source), train(tmp_path / "still", seeds=2, start=source, lr=0)
    assert_same(weights(still), wanted)
    assert not np.array_equal(*(seed["embed.kernel"] for seed in wanted))

    second = train(tmp_path / "second", seed=8, start=source, lr=0)
    assert_same(weights(second), wanted[1:])

    source.path.rename(tmp_path / "gone")
    (still.path / "state.safetensors").unlink()
    assert_same(weights(aht.resume(still, steps=512, progress=False)), wanted)


def test_a_start_that_does_not_fit_is_refused(tmp_path):
    source = train(tmp_path / "source", seeds=2)
    mistakes = {
        "hidden_size=64, but": {"hidden_size": 8},
        "kind=gru, but": {"network": "mlp"},
        "2 seeds, which cannot start 3": {"seeds": 3},
        "must be a run folder": {"start": tmp_path / "nowhere"},
    }
    for message, options in mistakes.items():
        with pytest.raises(aht.UserError, match=message):
            train(tmp_path / "no", **{"start": source} | options)
    with pytest.raises(aht.UserError, match="brdiv cannot start"):
        aht.train("brdiv", "levers", start=source, out=tmp_path / "no", **QUICK)
    assert not (tmp_path / "no").exists()
