tuned:
  default: {borrows: ippo, times: 3}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2}
