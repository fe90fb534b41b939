tuned:
  default: {borrows: ippo, times: 5, num_envs: 144, margin: 2, multiplier_lr: 2.0e-3, warmup: 0.2}
  lbf_7x7_nolevels: &foraging {times: 17.5, ent_coef: 0.02, margin: 0.15, multiplier_lr: 0.01,
    warmup: 0.3}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging
  levers: &small {margin: 0.3, multiplier_lr: 0.1}
  sabotage: *small
  recall: *small

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 2}

# From JaxAHT's configuration files.
paper:
  lbf_7x7_nolevels: {steps: 165_000_000, population_size: 3, num_envs: 64, lr: 5.0e-4,
    anneal_lr: false, update_epochs: 15, num_minibatches: 4, clip_eps: 0.05, ent_coef: 0.01,
    margin: 0.1, multiplier_lr: 0.01}
  lbf_12x12: {steps: 165_000_000, population_size: 3, num_envs: 1024, lr: 1.0e-4, anneal_lr: false,
    update_epochs: 15, num_minibatches: 4, clip_eps: 0.5, ent_coef: 5.0e-3, margin: 0.05,
    multiplier_lr: 5.0e-3}
  cramped_room: {steps: 165_000_000, population_size: 5, num_envs: 64, num_steps: 400, lr: 1.0e-4,
    anneal_lr: false, update_epochs: 15, num_minibatches: 16, clip_eps: 0.05, ent_coef: 0.01,
    margin: 5, multiplier_lr: 0.01}
  coord_ring: {steps: 330_000_000, population_size: 5, num_envs: 64, num_steps: 400, lr: 1.0e-3,
    anneal_lr: false, update_epochs: 15, num_minibatches: 4, clip_eps: 0.1, ent_coef: 5.0e-3,
    margin: 5, multiplier_lr: 0.01}
  mini-hanabi: {steps: 95_000_000, population_size: 10, num_envs: 512, lr: 1.0e-4, anneal_lr: true,
    update_epochs: 4, num_minibatches: 4, clip_eps: 0.2, ent_coef: 0.03, gamma: 0.999,
    max_grad_norm: 0.5, margin: 0.2, multiplier_lr: 0.05}
