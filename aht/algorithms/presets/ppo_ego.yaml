tuned:
  default: {steps: 6_000_000, num_envs: 128, num_steps: 32, lr: 2.0e-3, gamma: 0.97, ent_coef: 0.05}
  cramped_room: &kitchen {network: mlp, activation: relu, gae_lambda: 0.9}
  asymm_advantages: *kitchen
  coord_ring: *kitchen
  forced_coord: *kitchen
  counter_circuit: *kitchen
  overcooked: *kitchen
  mini-hanabi: &cards {num_envs: 256, num_steps: 16, update_epochs: 1, lr: 3.0e-3, gamma: 0.99,
                       gae_lambda: 0.6, ent_coef: 0.07, activation: relu}
  hanabi: *cards
  levers: &small {steps: 200_000, num_envs: 64, num_steps: 16, lr: 3.0e-3, ent_coef: 0.01}
  sabotage: *small
  recall: *small
  cue: *small
  leading: {steps: 200_000, num_envs: 64, num_steps: 20, lr: 3.0e-3, ent_coef: 0.05, gamma: 1,
            seat: 0, network: mlp}
  teaching: {steps: 2_000_000, num_envs: 256, num_steps: 20, lr: 3.0e-3, ent_coef: 0.01, gamma: 1,
            seat: 0, network: mlp}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2}

after:
  mep: {priority: 1}

# From JaxAHT's configuration files.
paper:
  default: {steps: 30_000_000, anneal_lr: false, update_epochs: 10, num_minibatches: 4,
            ent_coef: 1.0e-4, network: s5, hidden_size: 1024, s5_size: 128, s5_head_layers: 3}
  lbf_7x7_nolevels: {num_envs: 8, lr: 5.0e-5, clip_eps: 0.1}
  lbf_12x12: {num_envs: 256, lr: 1.0e-5, clip_eps: 0.2}
  cramped_room: {num_envs: 128, num_steps: 400, lr: 1.0e-3, num_minibatches: 8, clip_eps: 0.2,
                 ent_coef: 0.1}
  coord_ring: {steps: 60_000_000, num_envs: 128, num_steps: 400, lr: 1.0e-3, num_minibatches: 8,
               clip_eps: 0.1, ent_coef: 1.0e-3}
  mini-hanabi: {num_envs: 128, lr: 1.0e-4, anneal_lr: true, update_epochs: 5, clip_eps: 0.1,
                ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5}

paper_second_stage:
  default: {steps: 30_000_000, num_envs: 256, update_epochs: 15, num_minibatches: 4, network: s5,
            hidden_size: 1024, s5_size: 128, s5_head_layers: 3}
  lbf_7x7_nolevels: {lr: 1.0e-4, clip_eps: 0.05, ent_coef: 0.01}
  lbf_12x12: {lr: 1.0e-3, clip_eps: 0.5, ent_coef: 1.0e-3}
  cramped_room: {num_steps: 400, lr: 1.0e-4, clip_eps: 0.05, ent_coef: 0.01}
  coord_ring: {steps: 60_000_000, num_steps: 400, lr: 1.0e-3, clip_eps: 0.1, ent_coef: 1.0e-3}
  mini-hanabi: {steps: 100_000_000, lr: 5.0e-4, update_epochs: 4, clip_eps: 0.2, ent_coef: 0.01,
                gamma: 0.999, max_grad_norm: 0.5}
