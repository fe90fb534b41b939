"""A plain Python function and a `torch.nn.Module`, as teammates and as egos."""

import numpy as np
import torch

import aht

TASK = "lbf_7x7_nolevels"
NO_OP, UP, DOWN, LEFT, RIGHT, LOAD = range(6)


def follower(observation: np.ndarray, action_mask: np.ndarray) -> int:
    """Walk to the food nearest the partner, and load it. Probabilities may be returned too."""
    *foods, me, partner = observation.reshape(-1, 3)
    left = [food for food in foods if food[2]]
    rows, columns, _ = min(left, key=lambda food: abs(food - partner)[:2].sum()) - me
    if abs(rows) + abs(columns) == 1:
        return LOAD
    closer = {UP: rows < 0, DOWN: rows > 0, LEFT: columns < 0, RIGHT: columns > 0}
    return next((move for move, helps in closer.items() if helps and action_mask[move]), NO_OP)


if __name__ == "__main__":
    aht.configure()
    torch.manual_seed(0)
    # Float observations [B, 15] in, logits [B, 6] out.
    module = torch.nn.Sequential(torch.nn.Linear(15, 32), torch.nn.Tanh(), torch.nn.Linear(32, 6))

    print("The function as the ego:", aht.score(follower, TASK)["score"])
    print("The untrained module as the ego:", aht.score(module, TASK)["score"])

    run = aht.train("ppo_ego", TASK, teammates=[follower, module], steps=200_000, network="mlp")
    print(
        "A trained ego's return with the function:",
        aht.score(run, TASK, teammates=follower)["score"],
    )
