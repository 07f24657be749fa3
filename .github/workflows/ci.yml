name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # The minimum version. The recorded compile errors are in its words.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, scripts/check-install, scripts/check-targets]
    name: ${{ matrix.script }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: ${{ matrix.script }}
