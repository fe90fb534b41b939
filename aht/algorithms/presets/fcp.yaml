tuned:
  default: {steps: 6_000_000, population_size: 16, num_checkpoints: 4, num_envs: 64, num_steps: 32,
            lr: 4.0e-3}
  lbf_12x12: &large {steps: 24_000_000, population_size: 8, num_envs: 128, lr: 2.0e-3, gamma: 0.95,
                     gae_lambda: 0.9}
  lbf_12x12_nolevels: *large

smoke:
  default: {steps: 5_120, population_size: 2, num_checkpoints: 2, num_envs: 8, num_steps: 32,
            num_minibatches: 2}

# From JaxAHT's configuration files.
paper:
  default: {steps: 165_000_000, update_epochs: 15, num_minibatches: 4, ent_coef: 0.01}
  lbf_7x7_nolevels: {population_size: 57, num_envs: 8, lr: 1.0e-4, clip_eps: 0.03}
  lbf_12x12: {population_size: 39, num_envs: 96, lr: 1.0e-3, clip_eps: 0.5}
  cramped_room: {population_size: 39, num_envs: 8, num_steps: 400, lr: 0.01, num_minibatches: 16,
                 clip_eps: 0.2, ent_coef: 5.0e-3}
  coord_ring: {steps: 330_000_000, population_size: 82, num_envs: 64, num_steps: 400, lr: 0.01,
               num_minibatches: 16, clip_eps: 0.1, ent_coef: 5.0e-3}
  mini-hanabi: {steps: 95_000_000, population_size: 7, num_envs: 128, lr: 1.0e-3, update_epochs: 4,
                clip_eps: 0.2, ent_coef: 0.03, gamma: 0.999, max_grad_norm: 0.5}
