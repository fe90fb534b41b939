tuned:
  default: {borrows: ippo, times: 5, ego: {borrows: ppo_ego}}
  lbf_7x7_nolevels: &foraging {times: 12.5, gamma: 0.88, ent_coef: 3.0e-3, diversity_weight: 1.8,
    warmup: 0.15}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging

smoke:
  default: {steps: 7_680, num_envs: 8, num_steps: 32, num_minibatches: 2, population_size: 2,
    ego_envs: 4, ego: {num_minibatches: 2}}

# From JaxAHT's configuration files.
paper:
  default: {ego: {network: s5, hidden_size: 1024, s5_size: 128, s5_head_layers: 3}}
  lbf_7x7_nolevels: {steps: 195_000_000, population_size: 10, num_envs: 100, lr: 5.0e-4,
    anneal_lr: false, update_epochs: 20, num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.01,
    ego_envs: 8, diversity_weight: 0.01, ego: {lr: 5.0e-4, anneal_lr: false, update_epochs: 20,
    num_minibatches: 4, clip_eps: 0.1, ent_coef: 0.01}}
  lbf_12x12: {steps: 195_000_000, population_size: 10, num_envs: 100, lr: 5.0e-5, anneal_lr: false,
    update_epochs: 20, num_minibatches: 4, clip_eps: 0.1, ent_coef: 5.0e-3, ego_envs: 8,
    diversity_weight: 1.0e-4, ego: {lr: 5.0e-5, anneal_lr: false, update_epochs: 20,
    num_minibatches: 4, clip_eps: 0.1, ent_coef: 5.0e-3}}
  cramped_room: {steps: 195_000_000, population_size: 5, num_envs: 80, num_steps: 400, lr: 1.0e-4,
    anneal_lr: false, update_epochs: 20, num_minibatches: 8, clip_eps: 0.3, ent_coef: 0.03,
    ego_envs: 16, diversity_weight: 0.01, ego: {lr: 1.0e-4, anneal_lr: false, update_epochs: 20,
    num_minibatches: 8, clip_eps: 0.3, ent_coef: 0.03}}
  coord_ring: {steps: 390_000_000, population_size: 10, num_envs: 64, num_steps: 400, lr: 1.0e-5,
    anneal_lr: false, update_epochs: 20, num_minibatches: 8, clip_eps: 0.1, ent_coef: 0.03,
    ego_envs: 32, diversity_weight: 0.1, ego: {lr: 1.0e-5, anneal_lr: false, update_epochs: 20,
    num_minibatches: 8, clip_eps: 0.1, ent_coef: 0.03}}
  mini-hanabi: {steps: 195_000_000, population_size: 3, num_envs: 80, lr: 1.0e-5, anneal_lr: true,
    update_epochs: 4, num_minibatches: 4, clip_eps: 0.05, ent_coef: 1.0e-3, gamma: 0.999,
    max_grad_norm: 0.5, ego_envs: 16, diversity_weight: 1.0e-5, ego: {lr: 1.0e-5, anneal_lr: true,
    update_epochs: 4, num_minibatches: 4, clip_eps: 0.05, ent_coef: 1.0e-3, gamma: 0.999,
    max_grad_norm: 0.5}}
