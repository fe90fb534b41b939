tuned:
  default: {borrows: ippo, times: 14, population_size: 4, ego_share: 0.3, num_envs: 32,
    ego: {borrows: ppo_ego, num_envs: 64}}
  lbf_7x7_nolevels: &foraging {times: 24, population_size: 6}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging

smoke:
  default: {steps: 10_240, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 2,
    ego: {num_envs: 8, num_steps: 32, num_minibatches: 2}}

# From JaxAHT's configuration files.
paper:
  default: {ego: {network: s5, hidden_size: 1024, s5_size: 128, s5_head_layers: 3}, num_envs: 64,
    update_epochs: 20}
  lbf_7x7_nolevels: {steps: 194_600_000, population_size: 14, ego_share: 0.144, lr: 1.0e-4,
    anneal_lr: true, num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.01, self_play_weight: 2,
    ego: {num_envs: 64, lr: 5.0e-5, anneal_lr: false, update_epochs: 10, num_minibatches: 4,
    clip_eps: 0.1, ent_coef: 1.0e-4}}
  lbf_12x12: {steps: 195_390_000, population_size: 13, ego_share: 0.162, lr: 1.0e-4, anneal_lr: true,
    num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.01, self_play_weight: 2.5, ego: {num_envs: 64,
    lr: 5.0e-5, anneal_lr: false, update_epochs: 10, num_minibatches: 4, clip_eps: 0.1,
    ent_coef: 1.0e-4}}
  cramped_room: {steps: 194_920_000, population_size: 22, ego_share: 0.226, num_steps: 400, lr: 5.0e-4,
    anneal_lr: true, num_minibatches: 8, clip_eps: 0.2, ent_coef: 5.0e-3, self_play_weight: 3,
    ego: {num_envs: 64, num_steps: 400, lr: 5.0e-5, anneal_lr: false, update_epochs: 10,
    num_minibatches: 8, clip_eps: 0.1, ent_coef: 1.0e-3}}
  coord_ring: {steps: 390_260_000, population_size: 13, ego_share: 0.28, num_steps: 400, lr: 5.0e-5,
    anneal_lr: false, num_minibatches: 8, clip_eps: 0.1, ent_coef: 5.0e-3, self_play_weight: 2.5,
    ego: {num_envs: 64, num_steps: 400, lr: 3.0e-5, anneal_lr: false, update_epochs: 10,
    num_minibatches: 8, clip_eps: 0.1, ent_coef: 1.0e-3}}
  mini-hanabi: {steps: 195_000_000, population_size: 39, ego_share: 0.2, lr: 5.0e-4, anneal_lr: true,
    num_minibatches: 4, clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5,
    self_play_weight: 1, ego: {num_envs: 64, lr: 5.0e-4, anneal_lr: true, update_epochs: 4,
    num_minibatches: 4, clip_eps: 0.2, ent_coef: 0.01, gamma: 0.999, max_grad_norm: 0.5}}
