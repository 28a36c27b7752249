# Measures a pull request against its base. benchmarks-comment.yml posts the result.
name: Benchmarks

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

env:
  SHARDS: 4 # The number of runners that share each job's benchmarks.

jobs:
  plan:
    if: github.event.action != 'labeled' || github.event.label.name == 'benchmark'
    runs-on: ubuntu-latest
    outputs:
      shards: ${{ steps.list.outputs.shards }}
    steps:
      - id: list
        run: |
          if ! [ "$SHARDS" -ge 1 ] || ! [ "$SHARDS" -le 256 ]; then
            echo "SHARDS must be from 1 to 256, which is all that a matrix holds." >&2
            exit 2
          fi
          echo "shards=[$(seq -s, "$SHARDS")]" >> "$GITHUB_OUTPUT"

  cpu:
    needs: plan
    if: github.event.action != 'labeled'
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    concurrency:
      group: benchmarks-cpu-${{ github.event.number }}-${{ matrix.shard }}
      cancel-in-progress: true
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # To reach the commits that the history has recorded.
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Set up
        run: |
          python -m pip install ".[torchrl]"
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know `$/`.
        with:
          suite: torchrl
          device: cpu
          shard: ${{ matrix.shard }}/${{ env.SHARDS }}
          affected: true
          comment: never

  gpu:
    needs: plan
    # A fork's code runs here only when a maintainer adds the label, which approves that commit.
    if: >-
      vars.BENCHDUET_GPU_RUNNER != ''
      && (github.event.pull_request.head.repo.full_name == github.repository
      || github.event.action == 'labeled')
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    concurrency:
      group: benchmarks-gpu-${{ github.event.number }}-${{ matrix.shard }}
      cancel-in-progress: true
    runs-on: ${{ vars.BENCHDUET_GPU_RUNNER }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # To reach the commits that the history has recorded.
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Set up
        run: |
          python -m pip install ".[torchrl]"
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know `$/`.
        with:
          suite: torchrl
          device: cuda
          shard: ${{ matrix.shard }}/${{ env.SHARDS }}
          affected: true
          comment: never
