name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      # .ci/run installs system packages only as root, and the oracle would be skipped.
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq mona
      - run: .ci/run
