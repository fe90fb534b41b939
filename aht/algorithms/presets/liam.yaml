tuned:
  default: {borrows: ppo_ego, times: 0.6, network: mlp, model_size: 32, latent_size: 16}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2, model_size: 16,
    latent_size: 4}

after:
  mep: {priority: 1}

# From JaxAHT's configuration files.
paper:
  default: {num_minibatches: 4, max_grad_norm: 0.5}
  lbf_7x7_nolevels: {steps: 30_000_000, num_envs: 8, lr: 3.0e-4, anneal_lr: false, update_epochs: 5,
    clip_eps: 0.1, ent_coef: 1.0e-3, model_lr: 7.0e-4, model_size: 128, latent_size: 20}
  lbf_12x12: {steps: 30_000_000, num_envs: 256, lr: 3.0e-3, anneal_lr: false, update_epochs: 5,
    clip_eps: 0.3, ent_coef: 0.01, model_lr: 1.0e-5, model_size: 128, latent_size: 20}
  cramped_room: {steps: 30_000_000, num_envs: 80, num_steps: 400, lr: 3.0e-3, anneal_lr: false,
    update_epochs: 15, clip_eps: 0.3, ent_coef: 0.05, model_lr: 7.0e-5, model_size: 64,
    latent_size: 20}
  coord_ring: {steps: 60_000_000, num_envs: 80, num_steps: 400, lr: 3.0e-4, anneal_lr: false,
    update_epochs: 20, clip_eps: 0.2, ent_coef: 1.0e-3, model_lr: 7.0e-5, model_size: 64,
    latent_size: 20}
  mini-hanabi: {steps: 30_000_000, num_envs: 128, lr: 5.0e-4, anneal_lr: true, update_epochs: 4,
    clip_eps: 0.2, ent_coef: 1.0e-3, gamma: 0.999, model_lr: 7.0e-4, model_size: 128,
    latent_size: 32}
