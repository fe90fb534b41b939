tuned:
  default: {borrows: ippo, times: 4}

smoke:
  default: {steps: 5_120, num_envs: 8, num_steps: 32, num_minibatches: 2}

# From JaxAHT's configuration files.
paper:
  mini-hanabi: {steps: 100_000_000, num_envs: 128, lr: 5.0e-4, anneal_lr: false, update_epochs: 15,
    max_grad_norm: 0.5, hidden_size: 256, activation: relu}
