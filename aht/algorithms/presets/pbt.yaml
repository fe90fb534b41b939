tuned:
  # In kitchens, PPO's settings are those of ppo_bc. The budgets and horizons differ.
  default: {borrows: ippo, times: 6, iterations: 8, fitness_episodes: 6}
  cramped_room: &kitchen {steps: 6_000_000, activation: relu, gamma: 0.97, ent_coef: 0.1,
                          share_shaping: true, shaping_horizon: 0.8}
  asymm_advantages: *kitchen
  coord_ring: *kitchen
  forced_coord: *kitchen
  counter_circuit: *kitchen
  overcooked: *kitchen

smoke:
  default: {steps: 10_240, num_envs: 8, num_steps: 32, num_minibatches: 2, iterations: 2,
            fitness_episodes: 1, share_shaping: true, shaping_horizon: 0.75}

# From Carroll et al.'s code. An iteration is 9 × 36,000 steps of training and 14,400 of measuring.
paper:
  default: {network: conv, num_envs: 30, num_steps: 400, update_epochs: 5, num_minibatches: 10,
            anneal_lr: false, gamma: 0.99, gae_lambda: 0.98, clip_eps: 0.05, ent_coef: 0.5,
            vf_coef: 0.5, max_grad_norm: 0.1, bootstrap_on_timeout: false, share_shaping: true}
  cramped_room: {iterations: 74, steps: 25_041_600, lr: 2.0e-3, shaping_horizon: 0.37538}
  asymm_advantages: {iterations: 101, steps: 34_178_400, lr: 8.0e-4, shaping_horizon: 0.45838}
  coord_ring: {iterations: 46, steps: 15_566_400, lr: 8.0e-4, shaping_horizon: 0.80515}
  forced_coord: {iterations: 74, steps: 25_041_600, lr: 3.0e-3, shaping_horizon: 0.87588}
  counter_circuit: {iterations: 55, steps: 18_612_000, lr: 1.0e-3, shaping_horizon: 0.6734}
