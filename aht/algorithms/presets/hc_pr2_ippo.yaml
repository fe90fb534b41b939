tuned:
  default: {borrows: ippo}

smoke:
  default: {borrows: ippo}

paper: {default: {borrows: ippo}, stag_hunt: {}, classic_2: {}, classic_3: {}, capture_2: {},
        capture_3: {}, coins: {}, harvest: {}, territory: {}}
