tuned:
  default: {borrows: nashq}

smoke:
  default: {borrows: nashq}

paper: {stag_hunt: {borrows: nashq}}
