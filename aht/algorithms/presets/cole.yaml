tuned:
  default: {borrows: ippo, times: 6, population_size: 5, num_envs: 32, payoff_episodes: 10}
  lbf_7x7_nolevels: &foraging {times: 10}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging

smoke:
  default: {steps: 10_240, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 3,
    payoff_episodes: 1}

# From JaxAHT's configuration files.
paper:
  default: {payoff_episodes: 20, num_envs: 64, num_minibatches: 8}
  lbf_7x7_nolevels: {steps: 195_000_000, population_size: 10, lr: 5.0e-4, anneal_lr: false,
    update_epochs: 15, clip_eps: 0.05, ent_coef: 1.0e-3, self_play_weight: 0.4, exploration: 0.1}
  lbf_12x12: {steps: 194_400_000, population_size: 18, lr: 5.0e-4, anneal_lr: false,
    update_epochs: 15, clip_eps: 0.05, ent_coef: 5.0e-3, self_play_weight: 1, exploration: 0.01}
  cramped_room: {steps: 195_000_000, population_size: 13, num_steps: 400, lr: 1.0e-3,
    anneal_lr: false, update_epochs: 15, clip_eps: 0.05, ent_coef: 0.05, self_play_weight: 0.1,
    exploration: 0.1}
  coord_ring: {steps: 390_000_000, population_size: 13, num_steps: 400, lr: 1.0e-3,
    anneal_lr: false, update_epochs: 15, clip_eps: 0.1, ent_coef: 0.01, self_play_weight: 0.1,
    exploration: 0.3}
  mini-hanabi: {steps: 195_000_000, population_size: 15, lr: 1.0e-3, anneal_lr: true,
    update_epochs: 4, clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5,
    self_play_weight: 1.5, exploration: 0.2}
