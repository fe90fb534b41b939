# The Level-Based Foraging study of JaxAHT (github.com/LARG/jax-aht): its procedure, scripted
# partners and filters. Run it with `aht play study=examples/lbf_study.yaml`.
#
# That study also had learned partners: one IPPO policy for each variant, and two for the first.
# Train yours, and add its run folder to a variant as `path/from/this/file: 1`.
title: Picking apples with a computer partner

# A template. Replace it with the text that your ethics board has approved.
consent: >
  We study how people and computer programs work together. You will play short games of
  picking apples, each with a computer partner.

  We store your participant ID, your moves and their times. Your moves may be published for
  research, without your ID.

  Taking part is voluntary. You may stop at any time by closing this page.
debrief: Enter this code on the site that sent you here.
completion_code: CHANGE-ME
id_parameter: PROLIFIC_PID

warmups: 2
repeats: 2
seat: 0

variants:
  grid7_food3_nolevels:
    task: {name: lbf_7x7_nolevels, max_steps: 50}
    partners: &equal_levels
      seq_agent_lexi: 1
      seq_agent_rlexi: 1
      seq_agent_col: 1
      seq_agent_rcol: 1
      seq_agent_nearest: 1
      seq_agent_farthest: 1
      greedy_closest_self: 1
      greedy_closest_teammate: 1
      greedy_closest_avg: 1
      entitled_agent: 1.5
  grid7_food3_levels:
    task: {name: lbf_7x7_levels, max_steps: 50}
    partners: &mixed_levels
      <<: *equal_levels
      greedy_lowest_level: 1
      greedy_highest_level: 1
  grid12_food6_nolevels:
    task: {name: lbf_12x12_nolevels, max_steps: 50}
    partners: *equal_levels
  grid12_food6_levels:
    task: {name: lbf_12x12, max_steps: 50}
    partners: *mixed_levels

filters:
  min_games: 8
  max_idle_share: 0.35
  max_wait_share: 0.15
  must_score: true
  max_zero_games: 4
