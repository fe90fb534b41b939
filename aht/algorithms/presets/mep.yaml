tuned:
  default: {borrows: ippo, times: 4, num_checkpoints: 10}
  lbf_7x7_nolevels: &foraging {times: 12.5, gamma: 0.92, entropy_weight: 3.5e-3, warmup: 0.2}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 2,
    num_checkpoints: 3}
