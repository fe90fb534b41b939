tuned:
  default: {borrows: ppo_ego, times: 0.6, network: mlp, model_size: 32, latent_size: 8,
    anchors: 4, horizon: 8}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, model_size: 16,
    latent_size: 4, anchors: 4, horizon: 4}

after:
  mep: {priority: 1}

# From JaxAHT's configuration files.
paper:
  default: {gae_lambda: 0.9, latent_size: 64, anchors: 16, horizon: 128, num_minibatches: 4,
    max_grad_norm: 0.5}
  lbf_7x7_nolevels: {steps: 30_000_000, num_envs: 8, lr: 7.0e-4, anneal_lr: false, update_epochs: 5,
    clip_eps: 0.1, ent_coef: 0.2, model_lr: 1.0e-3, kl_coef: 0.05}
  lbf_12x12: {steps: 30_000_000, num_envs: 256, lr: 3.0e-4, anneal_lr: false, update_epochs: 5,
    clip_eps: 0.5, ent_coef: 1.0e-4, model_lr: 1.0e-3, kl_coef: 0.01}
  cramped_room: {steps: 30_000_000, num_envs: 80, num_steps: 400, lr: 7.0e-4, anneal_lr: false,
    update_epochs: 20, clip_eps: 0.2, ent_coef: 0.05, model_lr: 0.07, kl_coef: 0.05}
  coord_ring: {steps: 60_000_000, num_envs: 80, num_steps: 400, lr: 7.0e-4, anneal_lr: false,
    update_epochs: 20, clip_eps: 0.2, ent_coef: 1.0e-4, model_lr: 7.0e-3, kl_coef: 0.01}
  mini-hanabi: {steps: 30_000_000, num_envs: 128, lr: 3.0e-4, anneal_lr: true, update_epochs: 4,
    clip_eps: 0.2, ent_coef: 0.05, gamma: 0.999, model_lr: 3.0e-4, kl_coef: 0.05}
