# The settings of `ippo` as the self-play agent of `aht human_aware`.
tuned:
  # In kitchens, PPO's settings are those of ppo_bc. The budgets and horizons differ.
  default: {steps: 2_500_000, num_envs: 64, num_steps: 32, lr: 3.0e-3, gamma: 0.97, gae_lambda: 0.9,
            ent_coef: 0.1, activation: relu, share_shaping: true, shaping_horizon: 0.8}

smoke:
  default: {borrows: ippo, share_shaping: true, shaping_horizon: 0.5}

# From Carroll et al.'s code, with their H as a share of the budget.
paper:
  default: {network: conv, num_envs: 30, num_steps: 400, update_epochs: 8, num_minibatches: 6,
            anneal_lr: false, gamma: 0.99, gae_lambda: 0.98, clip_eps: 0.05, ent_coef: 0.1,
            vf_coef: 0.5, max_grad_norm: 0.1, bootstrap_on_timeout: false, share_shaping: true}
  cramped_room: {steps: 6_000_000, lr: 1.0e-3, vf_coef: 1, shaping_horizon: 0.41667}
  asymm_advantages: {steps: 7_000_000, lr: 1.0e-3, shaping_horizon: 0.35714}
  coord_ring: {steps: 10_000_000, lr: 6.0e-4, shaping_horizon: 0.35}
  forced_coord: {steps: 7_500_000, lr: 8.0e-4, shaping_horizon: 0.33333}
  counter_circuit: {steps: 8_000_000, lr: 8.0e-4, shaping_horizon: 0.3125}
