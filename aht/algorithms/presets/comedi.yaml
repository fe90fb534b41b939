tuned:
  default: {borrows: ippo, times: 10, num_envs: 32}
  lbf_7x7_nolevels: &foraging {times: 22.5, ent_coef: 0.02, cross_play_weight: 1.5,
    warmup: 0.25}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging

smoke:
  default: {steps: 15_360, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 3,
    selection_episodes: 1}

# From JaxAHT's configuration files.
paper:
  default: {selection_episodes: 20, num_minibatches: 8}
  lbf_7x7_nolevels: {steps: 165_070_000, population_size: 17, num_envs: 512, lr: 5.0e-4,
    anneal_lr: false, update_epochs: 15, clip_eps: 0.05, ent_coef: 1.0e-3, cross_play_weight: 0.2,
    mixed_play_weight: 0.4}
  lbf_12x12: {steps: 165_060_000, population_size: 18, num_envs: 64, lr: 1.0e-4, anneal_lr: false,
    update_epochs: 15, clip_eps: 0.5, ent_coef: 0.01, cross_play_weight: 0.4,
    mixed_play_weight: 0.9}
  cramped_room: {steps: 165_000_000, population_size: 11, num_envs: 512, num_steps: 400, lr: 1.0e-4,
    anneal_lr: false, update_epochs: 15, clip_eps: 0.05, ent_coef: 0.03, cross_play_weight: 0.6,
    mixed_play_weight: 0.6}
  coord_ring: {steps: 328_000_000, population_size: 16, num_envs: 64, num_steps: 400, lr: 1.0e-3,
    anneal_lr: false, update_epochs: 15, clip_eps: 0.1, ent_coef: 0.03, cross_play_weight: 0.9,
    mixed_play_weight: 0.1}
  mini-hanabi: {steps: 95_040_000, population_size: 24, num_envs: 512, lr: 1.0e-3, anneal_lr: true,
    update_epochs: 4, clip_eps: 0.2, ent_coef: 0.03, gamma: 0.999, max_grad_norm: 0.5,
    cross_play_weight: 1, mixed_play_weight: 0.8}
