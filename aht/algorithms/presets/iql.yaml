tuned:
  default: {steps: 500_000, network_kind: mlp, num_envs: 32, num_steps: 16, lr: 1.0e-3,
            target_update_interval: 5}
  stag_hunt: {steps: 100_000, hidden_size: 32, buffer_size: 12_000, target_update_interval: 2}

smoke:
  default: {steps: 2_048, num_envs: 8, num_steps: 16, buffer_batch_size: 8, buffer_size: 1_024,
            replay_sequence_length: 12, burn_in_steps: 4, hidden_size: 16, learning_starts: 256,
            num_epochs: 2, target_update_interval: 3}

# From the code of "Learning Rational Strategies for Temporal Objectives in Multi-Agent Systems".
# Its other settings are this method's defaults.
paper:
  stag_hunt: {steps: 500_000, num_envs: 8, num_steps: 32, buffer_batch_size: 32}
  classic_2: &two {steps: 1_000_000, num_envs: 4, num_steps: 64, buffer_batch_size: 16}
  capture_2: *two
  classic_3: &three {<<: *two, steps: 1_500_000}
  capture_3: *three
  harvest: &grid {steps: 200_000, num_envs: 1, num_steps: 256, buffer_batch_size: 4}
  coins: {<<: *grid, gamma: 1.0}
  territory: {<<: *grid, gamma: 1.0}
