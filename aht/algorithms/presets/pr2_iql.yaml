tuned:
  default: {borrows: iql}

smoke:
  default: {borrows: iql}

paper: {default: {borrows: iql}, stag_hunt: {}, classic_2: {}, classic_3: {}, capture_2: {},
        capture_3: {}, coins: {}, harvest: {}, territory: {}}
