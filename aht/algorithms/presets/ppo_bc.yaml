tuned:
  default: {borrows: ppo_ego}
  # With less entropy, the ego freezes in states that this one clone never led it to.
  cramped_room: &kitchen {steps: 6_000_000, num_envs: 64, lr: 3.0e-3, ent_coef: 0.1,
                          share_shaping: true, shaping_horizon: 0.3, self_play_until: 0.05,
                          self_play_gone: 0.25}
  asymm_advantages: *kitchen
  coord_ring: *kitchen
  forced_coord: {<<: *kitchen, self_play_until: 0, self_play_gone: 0}
  counter_circuit: *kitchen
  overcooked: *kitchen

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, shaping_horizon: 0.5,
            share_shaping: true, best_over: 4}

after:
  mep: {priority: 1}

# From Carroll et al.'s code, with their H, a and b as shares of the budget.
paper:
  default: {network: conv, num_envs: 30, num_steps: 400, update_epochs: 8, gamma: 0.99,
            gae_lambda: 0.98, clip_eps: 0.05, ent_coef: 0.1, vf_coef: 0.5, max_grad_norm: 0.1,
            bootstrap_on_timeout: false, share_shaping: true, lr: 1.0e-3, num_minibatches: 15}
  cramped_room: {steps: 8_000_000, final_lr: 0.33333, num_minibatches: 10, shaping_horizon: 0.125,
                 self_play_until: 0.0625, self_play_gone: 0.375}
  # Minibatches keep sequences whole, and 12 does not divide 30.
  asymm_advantages: {steps: 10_000_000, final_lr: 0.33333, num_minibatches: 12, num_envs: 60,
                     num_steps: 200, shaping_horizon: 0.6, self_play_until: 0.1,
                     self_play_gone: 0.7}
  coord_ring: {steps: 16_000_000, final_lr: 0.66667, shaping_horizon: 0.3125,
               self_play_until: 0.125, self_play_gone: 0.375}
  forced_coord: {steps: 9_000_000, lr: 1.5e-3, final_lr: 0.5, vf_coef: 0.1,
                 shaping_horizon: 0.44444, self_play_until: 0, self_play_gone: 0}
  counter_circuit: {steps: 12_000_000, lr: 1.5e-3, final_lr: 0.33333, vf_coef: 0.1,
                    shaping_horizon: 0.33333, self_play_until: 0.08333, self_play_gone: 0.33333}
