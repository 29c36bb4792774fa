name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: Node ${{ matrix.node }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        node: ["20.20", "24"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - name: Note the compiler's version
        id: rust
        run: echo "version=$(rustc --version | cut -d' ' -f2)" >> "$GITHUB_OUTPUT"
      - name: Cache tools and Rust builds
        uses: actions/cache@v4
        with:
          path: |
            .tools
            target
            ~/.cargo/registry
          key: ${{ runner.os }}-rust-${{ steps.rust.outputs.version }}-${{ hashFiles('Cargo.lock', 'scripts/lib/*.mjs') }}
          restore-keys: ${{ runner.os }}-rust-${{ steps.rust.outputs.version }}-
      - run: .ci/run
        env:
          # The runner's chromedriver is made for this browser.
          CHROMIUM: google-chrome

  release:
    name: The release build
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
          cache: npm
      - run: npm test -- release
        env:
          CHROMIUM: google-chrome
