tuned:
  default: {borrows: ppo_ego, times: 0.4}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2}

second_stage: {member: -1}

# From JaxAHT's configuration files.
paper:
  default: {network: s5, hidden_size: 1024, s5_size: 128, s5_head_layers: 3}
  lbf_7x7_nolevels: {steps: 60_000_000, num_envs: 8, lr: 5.0e-5, anneal_lr: false,
    update_epochs: 10, num_minibatches: 4, clip_eps: 0.1, ent_coef: 1.0e-4}
  lbf_12x12: {steps: 60_000_000, num_envs: 8, lr: 5.0e-5, anneal_lr: false, update_epochs: 10,
    num_minibatches: 4, clip_eps: 0.1, ent_coef: 1.0e-4}
  cramped_room: {steps: 60_000_000, num_envs: 8, num_steps: 400, lr: 5.0e-5, anneal_lr: false,
    update_epochs: 10, num_minibatches: 8, clip_eps: 0.1, ent_coef: 1.0e-3}
  coord_ring: {steps: 120_000_000, num_envs: 8, num_steps: 400, lr: 3.0e-5, anneal_lr: false,
    update_epochs: 10, num_minibatches: 8, clip_eps: 0.1, ent_coef: 1.0e-3}
  mini-hanabi: {steps: 100_000_000, num_envs: 128, lr: 5.0e-4, anneal_lr: true, update_epochs: 4,
    num_minibatches: 4, clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5}
