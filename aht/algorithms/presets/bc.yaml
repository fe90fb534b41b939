# Cloning plays no env steps, so every budget is 0; `epochs` sets the length.
tuned:
  default: {steps: 0}
  cramped_room: &cramped {epochs: 100, adam_eps: 1.0e-8, validate_on: steps, keep: last}
  asymm_advantages: &asymm {<<: *cramped, epochs: 120}
  coord_ring: &ring {<<: *cramped, epochs: 120}
  forced_coord: &forced {<<: *cramped, epochs: 90}
  counter_circuit: &circuit {<<: *cramped, epochs: 110}
  lbf_7x7_nolevels: &foraging {epochs: 30, anneal_lr: true, activation: relu}
  lbf_7x7_levels: *foraging
  lbf_12x12: *foraging
  lbf_12x12_nolevels: *foraging
  hanabi: &hanabi {epochs: 20, lr: 3.0e-3, anneal_lr: true, activation: relu, batch_size: 256,
    sequence_length: 100, greedy: true}
  mini-hanabi: *hanabi

# Carroll et al.'s.
paper:
  default: {steps: 0}
  cramped_room: *cramped
  asymm_advantages: *asymm
  coord_ring: *ring
  forced_coord: *forced
  counter_circuit: *circuit

smoke:
  default: {steps: 0, epochs: 10, batch_size: 2048, hidden_size: 16, sequence_length: 8, lr: 3.0e-3}
