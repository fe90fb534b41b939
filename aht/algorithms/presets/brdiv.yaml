tuned:
  default: {borrows: ippo, times: 5, num_envs: 144}
  lbf_7x7_nolevels: &foraging {times: 17.5, ent_coef: 0.02, cross_play_weight: 1.5,
    warmup: 0.35}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 2}

# From JaxAHT's configuration files.
paper:
  lbf_7x7_nolevels: {steps: 165_000_000, population_size: 3, num_envs: 64, lr: 5.0e-4,
    anneal_lr: false, update_epochs: 15, num_minibatches: 2, clip_eps: 0.05, ent_coef: 0.01,
    cross_play_weight: 0.05}
  lbf_12x12: {steps: 165_000_000, population_size: 3, num_envs: 512, lr: 1.0e-4, anneal_lr: false,
    update_epochs: 15, num_minibatches: 2, clip_eps: 0.5, ent_coef: 5.0e-3, cross_play_weight: 0.05}
  cramped_room: {steps: 165_000_000, population_size: 10, num_envs: 1024, num_steps: 400,
    lr: 1.0e-4, anneal_lr: false, update_epochs: 15, num_minibatches: 16, clip_eps: 0.05,
    ent_coef: 5.0e-3, cross_play_weight: 0.01}
  coord_ring: {steps: 330_000_000, population_size: 10, num_envs: 512, num_steps: 400, lr: 5.0e-4,
    anneal_lr: false, update_epochs: 15, num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.03,
    cross_play_weight: 0.1}
  mini-hanabi: {steps: 95_000_000, population_size: 5, num_envs: 512, lr: 1.0e-3, anneal_lr: true,
    update_epochs: 4, num_minibatches: 4, clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999,
    max_grad_norm: 0.5, cross_play_weight: 0.01}
