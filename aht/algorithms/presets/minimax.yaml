tuned:
  default: {borrows: ippo, times: 4, ego_share: 0.9, ent_coef: 0.5,
    ego: {borrows: ppo_ego, num_envs: 64}}
  lbf_7x7_nolevels: &foraging {times: 10, ent_coef: 1.0}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 2,
    ego: {num_envs: 8, num_steps: 32, num_minibatches: 2}}

# From JaxAHT's configuration files.
paper:
  default: {ego: {network: s5, hidden_size: 1024, s5_size: 128, s5_head_layers: 3}, num_envs: 16,
    update_epochs: 15}
  lbf_7x7_nolevels: {steps: 194_260_000, population_size: 22, ego_share: 0.166, lr: 1.0e-4,
    anneal_lr: false, num_minibatches: 4, clip_eps: 0.03, ent_coef: 0.01, ego: {num_envs: 16,
    lr: 5.0e-5, anneal_lr: false, update_epochs: 10, num_minibatches: 4, clip_eps: 0.1,
    ent_coef: 1.0e-4}}
  lbf_12x12: {steps: 194_260_000, population_size: 22, ego_share: 0.166, lr: 1.0e-4, anneal_lr: false,
    num_minibatches: 4, clip_eps: 0.03, ent_coef: 0.01, ego: {num_envs: 16, lr: 5.0e-5,
    anneal_lr: false, update_epochs: 10, num_minibatches: 4, clip_eps: 0.1, ent_coef: 1.0e-4}}
  cramped_room: {steps: 194_670_000, population_size: 27, ego_share: 0.25, num_steps: 400, lr: 1.0e-4,
    anneal_lr: true, num_minibatches: 8, clip_eps: 0.2, ent_coef: 0.01, ego: {num_envs: 16,
    num_steps: 400, lr: 5.0e-5, anneal_lr: false, update_epochs: 10, num_minibatches: 8,
    clip_eps: 0.1, ent_coef: 1.0e-3}}
  coord_ring: {steps: 391_780_000, population_size: 19, ego_share: 0.273, num_steps: 400, lr: 1.0e-3,
    anneal_lr: false, num_minibatches: 8, clip_eps: 0.1, ent_coef: 0.05, ego: {num_envs: 16,
    num_steps: 400, lr: 3.0e-5, anneal_lr: false, update_epochs: 10, num_minibatches: 8,
    clip_eps: 0.1, ent_coef: 1.0e-3}}
  mini-hanabi: {steps: 40_000_000, population_size: 20, ego_share: 0.5, lr: 5.0e-4, anneal_lr: true,
    num_minibatches: 4, clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5,
    ego: {num_envs: 16, lr: 5.0e-4, anneal_lr: true, update_epochs: 4, num_minibatches: 4,
    clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5}}
