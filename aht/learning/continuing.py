"""The weights with which a network takes over from a saved agent."""

from dataclasses import fields

import numpy as np

from aht.core.networks import Network
from aht.core.population import Policy
from aht_envs import UserError


def continued_weights(
    network: Network, fresh: np.ndarray, saved: Policy, *, critic: bool = True
) -> np.ndarray:
    """Flat weights that play exactly as `saved` does.

    The critic stays `fresh` unless it is wanted and has the same form.
    """
    _check_same_actor(network, saved)
    if critic and network == saved.agent:
        params = saved.params
    else:
        own = network.unflatten(fresh)
        params = {n: own[n] if n.startswith("critic.") else saved.params[n] for n in own}
    return np.concatenate([params[name].ravel() for name in network.layout]).astype(fresh.dtype)


def _check_same_actor(network: Network, saved: Policy) -> None:
    """Two networks have one actor if they share its code and all fields but the critic's."""
    ours, theirs = type(network), type(saved.agent)
    if any(getattr(theirs, code, None) is not getattr(ours, code) for code in ("act", "encode")):
        raise UserError(
            f"`start` holds an agent of kind '{theirs.kind}', which a network of kind "
            f"'{ours.kind}' cannot continue."
        )
    for name in (field.name for field in fields(network) if not field.name.startswith("critic_")):
        wanted = getattr(network, name)
        if (found := getattr(saved.agent, name, wanted)) != wanted:
            raise UserError(f"`start` has {name}={found}, so this run needs that, not {wanted}.")
