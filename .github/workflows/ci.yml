name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.95.0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/llmgw
            ~/.cargo/registry
          key: llmgw-${{ hashFiles('Cargo.lock', 'scripts/tool.py', 'scripts/requirements/*.txt') }}
          restore-keys: llmgw-
      # For the network namespace of `make test-clients`.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        env:
          LLMGW_SHARED: none
          # A runner can pull, so the compose test takes the images and the build that users get.
          COMPOSE_IMAGES: published
