"""Train an ego with a single-agent library. Needs `pip install stable-baselines3`."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import aht

TASK = "lbf_7x7_nolevels"

if __name__ == "__main__":
    envs = make_vec_env(lambda: aht.gym_env(TASK, teammates="validation"), n_envs=4, seed=0)
    model = PPO(
        "MlpPolicy", envs, n_steps=256, batch_size=256, n_epochs=4, learning_rate=2e-3, seed=0
    )
    model.learn(100_000)

    def ego(observation, action_mask):
        action = int(model.predict(observation)[0])
        return action if action_mask[action] else 0  # In LBF, a masked action is a no-op.

    print("Random play's held-out score:", aht.score("random", TASK, episodes=16)["score"])
    print("The ego's held-out score:", aht.score(ego, TASK, episodes=16)["score"])
