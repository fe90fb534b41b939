# Settings overlay each method's own preset for the task. A task's entry overlays `default`,
# except that its generators replace the default ones. The tasks under `tuned` are those that ship.
tuned:
  default:
    generators: {ippo: {seeds: 6}, brdiv: {seeds: 2}, lbrdiv: {seeds: 2}, comedi: {seeds: 2}}
    test: 8
    validation: 4
    competence: 0.25
    generalist: {}
    envs_each: 8
    scratch: {steps: 1_000_000, network: mlp, num_envs: 64, lr: 3.0e-3, ent_coef: 0.02}
    warm: {steps: 1_000_000, num_envs: 64, lr: 1.0e-3, ent_coef: 0.005}
    screening: 32
    replay: 256

  lbf_7x7_nolevels:
    generators: &once {ippo: {seeds: 4}, brdiv: {}, lbrdiv: {}, comedi: {}}
    generalist: {steps: 10_000_000}
    scratch: {steps: 500_000, lr: 4.0e-3, ent_coef: 0.01}
    warm: {steps: 500_000}
  lbf_12x12:
    generators:
      ippo: {seeds: 4}
      brdiv: {steps: 36_000_000}
      lbrdiv: {steps: 36_000_000}
      comedi: {steps: 48_000_000}
    generalist: &large {steps: 20_000_000, gamma: 0.95, gae_lambda: 0.9, ent_coef: 0.02}
    scratch: {steps: 2_000_000, gamma: 0.95, gae_lambda: 0.9, ent_coef: 0.01}
    warm: {steps: 500_000}
  cramped_room:
    generators: *once
    scratch: &kitchen {ent_coef: 0.04}
  coord_ring:
    generators: *once
    generalist: {steps: 10_000_000, ent_coef: 0.03}
    scratch: {<<: *kitchen, steps: 1_200_000}
    warm: {steps: 1_200_000}
  mini-hanabi:
    generators:
      ippo: {seeds: 4, steps: 5_000_000}
      brdiv: {steps: 20_000_000}
      lbrdiv: {steps: 20_000_000}
      comedi: {steps: 24_000_000}
    generalist: &cards {steps: 12_000_000, network: mlp, hidden_size: 128, ent_coef: 0.04}
    envs_each: 12
    screening: 256
    replay: 1024
    scratch: &cards_scratch {steps: 2_000_000, num_envs: 256, ent_coef: 0.04}
    warm: {steps: 1_200_000, num_envs: 256, lr: 2.0e-3, ent_coef: 0.02}

  # These get their scripted teammates and proxies only.
  lbf_7x7_levels:
    <<: &named {generators: {}, test: 0, validation: 0}
    generalist: {steps: 4_000_000}
    scratch: {steps: 300_000, lr: 4.0e-3, ent_coef: 0.01}
    warm: {steps: 300_000}
  lbf_12x12_nolevels:
    <<: *named
    generalist: {<<: *large, steps: 10_000_000}
    scratch: {steps: 500_000, gamma: 0.95, gae_lambda: 0.9, ent_coef: 0.01}
    warm: {steps: 500_000}
  asymm_advantages: &other_kitchen
    <<: *named
    generalist: {steps: 3_000_000, ent_coef: 0.03}
    envs_each: 24
    scratch: *kitchen
  forced_coord: *other_kitchen
  counter_circuit:
    <<: *other_kitchen
    generalist: {steps: 12_000_000, ent_coef: 0.02, gamma: 0.98}
    warm: {steps: 1_500_000, lr: 2.0e-3}
  hanabi:
    <<: *named
    generalist: {<<: *cards, steps: 3_000_000}
    envs_each: 32
    screening: 64
    scratch: {<<: *cards_scratch, steps: 300_000}
    warm: {steps: 300_000, num_envs: 256}

smoke:
  default:
    generators: {ippo: {seeds: 3}, brdiv: {}}
    test: 2
    validation: 1
    competence: 0
    generalist: {network: mlp}
    envs_each: 2
    scratch: {network: mlp}
    warm: {}
    screening: 4
    replay: 16
