name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run installs Debian 12's servers, and runs as root.
    container:
      image: rust:1.95-bookworm
      options: --init --shm-size=1g
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: apt-get update && apt-get install -y --no-install-recommends python3-venv
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  binary:
    if: github.event_name == 'push'
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, for the oldest glibc.
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      BINARY: spawnmeter${{ matrix.suffix }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo build --release --locked
      - run: |
          cp "target/release/$BINARY" .
          "./$BINARY" --version
          tar -czf "spawnmeter-$TARGET.tar.gz" "$BINARY" LICENSE README.md
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: spawnmeter-*.tar.gz

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: docker build --file deploy/Dockerfile --tag spawnmeter .
      - name: Start the Compose stack
        working-directory: deploy/compose
        run: ./make-secrets && docker compose up --detach --wait
      - run: docker save spawnmeter | gzip > spawnmeter-image-amd64.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: spawnmeter-*.tar.gz

  release:
    if: github.ref_type == 'tag'
    needs: [test, binary, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum spawnmeter-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes spawnmeter-* SHA256SUMS
