name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04 # Later images have no conda.
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Install micromamba, which fetches Gitea, actionlint and other Pythons
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/mamba" \
            --override-channels --channel conda-forge micromamba
          sudo ln --symbolic "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin/micromamba
      - run: .ci/run
