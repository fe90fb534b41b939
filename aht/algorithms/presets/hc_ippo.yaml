tuned:
  default: {borrows: ippo}
  # These rewards come soon after their cause.
  coins: {steps: 150_000, gamma: 0.9}
  territory: {gamma: 0.9}
  harvest: {gamma: 0.9}
  gift_refinements: {gamma: 0.95}

smoke:
  default: {borrows: ippo}

paper: {default: {borrows: ippo}, stag_hunt: {}, classic_2: {}, classic_3: {}, capture_2: {},
        capture_3: {}, coins: {}, harvest: {}, territory: {}}
