tuned:
  # Shorter rollouts learn sooner, but a few seeds in a hundred then stop exploring too early.
  default: {steps: 400_000, num_envs: 64, num_steps: 32, lr: 4.0e-3, gamma: 0.97}
  lbf_12x12: &large {steps: 6_000_000, num_envs: 128, num_steps: 32, lr: 2.0e-3, gamma: 0.95,
                     gae_lambda: 0.9}
  lbf_12x12_nolevels: *large
  cramped_room: {steps: 1_000_000, num_steps: 32, lr: 3.0e-3, gamma: 0.95, gae_lambda: 0.9,
                 ent_coef: 0.05}
  asymm_advantages: &kitchen {steps: 2_500_000, num_steps: 32, lr: 3.0e-3, gae_lambda: 0.9,
                              ent_coef: 0.03, activation: relu}
  coord_ring: *kitchen
  forced_coord: *kitchen
  counter_circuit: *kitchen
  overcooked: *kitchen
  mini-hanabi: &cards {steps: 8_000_000, num_envs: 256, num_steps: 16, update_epochs: 1, lr: 3.0e-3,
                       gamma: 0.99, gae_lambda: 0.6, ent_coef: 0.07, hidden_size: 128,
                       activation: relu}
  hanabi: {<<: *cards, lr: 2.0e-3, ent_coef: 0.04}
  recall: {network: gru, num_steps: 8, lr: 3.0e-3, ent_coef: 0.1}
  temporal: {share_parameters: false, steps: 500_000, num_envs: 64, num_steps: 32, lr: 2.0e-3,
             gamma: 0.99}
  stag_hunt: {steps: 100_000, num_envs: 32, num_steps: 20, num_minibatches: 2, hidden_size: 32}
  classic_2: &pursuit {steps: 300_000, num_envs: 64, num_steps: 32, lr: 4.0e-3, gamma: 0.99}
  classic_3: *pursuit
  capture_2: *pursuit
  capture_3: *pursuit
  # What decides these objectives happens early, so each rollout holds whole episodes.
  coins: &arena {steps: 400_000, num_envs: 8, num_steps: 256, shuffle_steps: true, lr: 2.0e-3,
                 hidden_size: 32, gae_lambda: 0.9}
  territory: {<<: *arena, steps: 200_000, lr: 1.0e-3}
  harvest: {<<: *arena, steps: 600_000, num_envs: 4, num_steps: 1000, update_epochs: 1, lr: 1.0e-2,
            ent_coef: 0.001}
  gift_refinements: {<<: *arena, num_envs: 32, num_steps: 64, update_epochs: 1}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2}
  temporal: {share_parameters: false}

# From JaxAHT's configuration files.
paper:
  default: {steps: 10_000_000, num_envs: 128, lr: 1.0e-4, anneal_lr: false, update_epochs: 15,
            num_minibatches: 8, clip_eps: 0.03, ent_coef: 0.01}
  lbf_7x7_nolevels: {}
  lbf_12x12: {}
  cramped_room: {steps: 3_000_000, num_envs: 32, num_steps: 400, anneal_lr: true,
                 num_minibatches: 16, clip_eps: 0.2}
  asymm_advantages: {steps: 500_000, num_envs: 8, num_steps: 400, anneal_lr: true,
                     num_minibatches: 16, clip_eps: 0.3}
  coord_ring: &ring {steps: 3_000_000, num_envs: 8, num_steps: 400, lr: 1.0e-3, anneal_lr: true,
                     num_minibatches: 16, clip_eps: 0.1, ent_coef: 0.05}
  counter_circuit: *ring
  forced_coord: *ring
  mini-hanabi: {steps: 100_000_000, lr: 5.0e-4, num_minibatches: 4, clip_eps: 0.2,
                max_grad_norm: 0.5, hidden_size: 256, activation: relu}
  # From the code release of "Learning Rational Strategies for Temporal Objectives in Multi-Agent
  # Systems", which has no gift_refinements.
  temporal: {share_parameters: false, shuffle_steps: true, num_minibatches: 4, update_epochs: 4,
             lr: 3.0e-4, clip_eps: 0.2, max_grad_norm: 0.5}
  stag_hunt: {steps: 500_000, num_envs: 8, num_steps: 32}
  classic_2: &pair {steps: 1_000_000, num_envs: 4, num_steps: 64}
  capture_2: *pair
  classic_3: &trio {<<: *pair, steps: 1_500_000}
  capture_3: *trio
  territory: &grid {steps: 200_000, num_envs: 1, num_steps: 256, gamma: 1.0}
  coins: {<<: *grid, lr: 1.0e-4}
  harvest: {<<: *grid, gae_lambda: 1.0, anneal_lr: true}
