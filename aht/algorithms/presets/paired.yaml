tuned:
  default: {borrows: ippo, times: 6, ego: {borrows: ppo_ego}}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, ego: {num_minibatches: 2}}

# From JaxAHT's configuration files.
paper:
  default: {ego: {network: s5, hidden_size: 1024, s5_size: 128, s5_head_layers: 3}}
  lbf_7x7_nolevels: {steps: 195_000_000, num_envs: 16, lr: 1.0e-3, anneal_lr: false,
    update_epochs: 15, num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.05, ego: {lr: 1.0e-3,
    anneal_lr: false, update_epochs: 15, num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.05}}
  lbf_12x12: {steps: 195_000_000, num_envs: 16, lr: 1.0e-3, anneal_lr: false, update_epochs: 15,
    num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.05, ego: {lr: 1.0e-3, anneal_lr: false,
    update_epochs: 15, num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.05}}
  cramped_room: {steps: 195_000_000, num_envs: 16, num_steps: 400, lr: 1.0e-4, anneal_lr: false,
    update_epochs: 15, num_minibatches: 8, clip_eps: 0.2, ent_coef: 0.01, ego: {lr: 1.0e-4,
    anneal_lr: false, update_epochs: 15, num_minibatches: 8, clip_eps: 0.2, ent_coef: 0.01}}
  coord_ring: {steps: 390_000_000, num_envs: 16, num_steps: 400, lr: 1.0e-3, anneal_lr: false,
    update_epochs: 15, num_minibatches: 8, clip_eps: 0.1, ent_coef: 0.05, ego: {lr: 1.0e-3,
    anneal_lr: false, update_epochs: 15, num_minibatches: 8, clip_eps: 0.1, ent_coef: 0.05}}
  mini-hanabi: {steps: 100_000_000, num_envs: 128, lr: 5.0e-4, anneal_lr: true, update_epochs: 4,
    num_minibatches: 4, clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5,
    ego: {lr: 5.0e-4, anneal_lr: true, update_epochs: 4, num_minibatches: 4, clip_eps: 0.2,
    ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5}}
