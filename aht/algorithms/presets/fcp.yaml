tuned:
  default: {steps: 6_000_000, population_size: 16, num_checkpoints: 4, num_envs: 64, num_steps: 32,
            lr: 4.0e-3}
  lbf_12x12: &large {steps: 24_000_000, population_size: 8, num_envs: 128, lr: 2.0e-3, gamma: 0.95,
                     gae_lambda: 0.9}
  lbf_12x12_nolevels: *large
  cramped_room: {steps: 6_400_000, population_size: 8, lr: 3.0e-3, gamma: 0.95, gae_lambda: 0.9,
                 ent_coef: 0.05}
  coord_ring: &kitchen {steps: 10_000_000, population_size: 8, lr: 3.0e-3, gamma: 0.97,
                        gae_lambda: 0.9, ent_coef: 0.03, activation: relu}
  asymm_advantages: *kitchen
  forced_coord: &hard_kitchen {<<: *kitchen, steps: 20_000_000}
  counter_circuit: *hard_kitchen
  overcooked: *hard_kitchen
  mini-hanabi: &cards {steps: 12_000_000, population_size: 4, num_envs: 256, num_steps: 16,
                       update_epochs: 1, lr: 3.0e-3, gae_lambda: 0.6, ent_coef: 0.07,
                       hidden_size: 128, activation: relu}
  hanabi: {<<: *cards, steps: 24_000_000, lr: 2.0e-3, ent_coef: 0.04}
  levers: &small {steps: 400_000, num_steps: 8}
  sabotage: *small
  recall: *small
  cue: *small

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
