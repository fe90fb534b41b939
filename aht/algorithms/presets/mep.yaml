tuned:
  default: {borrows: ippo, times: 6, num_checkpoints: 10}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 2,
    num_checkpoints: 3}
