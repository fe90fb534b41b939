tuned:
  default: {steps: 500_000, num_envs: 64, num_steps: 8}
  stag_hunt: {steps: 100_000}
  classic_2: &pursuit {max_states: 16_384}
  capture_2: *pursuit

smoke:
  default: {steps: 2_048, num_envs: 8, num_steps: 32}

# From the code of "Learning Rational Strategies for Temporal Objectives in Multi-Agent Systems".
paper:
  stag_hunt: {steps: 500_000, num_envs: 8, num_steps: 32}
