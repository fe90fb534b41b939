"""Any PettingZoo parallel env with discrete actions, as a task. Needs `pip install mpe2`."""

from mpe2 import simple_spread_v4

import aht

aht.register_task("spread", lambda: simple_spread_v4.parallel_env(N=2))

if __name__ == "__main__":
    aht.configure()
    print("Random play's return:", aht.score("random", "spread", teammates="random")["score"])
    run = aht.train("ippo", "spread", steps=150_000, num_steps=25, gamma=0.9)
    print("Trained self-play return:", aht.score(run, "spread", teammates=run)["score"])
