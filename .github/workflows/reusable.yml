# For other repositories to call. The event decides what it does: see docs/github.md.
# No job asks for more than `contents: read`: GitHub refuses a call that lacks the permissions of a
# skipped job too. A job that names none has the caller's.
name: benchduet

on:
  workflow_call:
    inputs:
      setup:
        description: Shell commands that install the project and what its benchmarks need.
        type: string
        default: python -m pip install -e .
      python-version:
        description: For a job without a container.
        type: string
        default: "3.12"
      runner:
        description: The CPU job's labels, with commas.
        type: string
        default: ubuntu-latest
      container:
        description: The CPU job's image.
        type: string
      gpu-runner:
        description: Adds a GPU job on the runner with these labels.
        type: string
      gpu-container:
        description: The GPU job's image.
        type: string
      shards:
        description: The number of runners that share a pull request's benchmarks, for each device.
        type: number
        default: 1
      label:
        description: The label by which a maintainer lets a self-hosted runner measure a fork's commit.
        type: string
        default: benchmark
      timeout-minutes:
        description: For each measuring job.
        type: number
        default: 120
      anchor:
        description: When recording, a second base to measure against, such as `last-release`.
        type: string
      # The rest are the action's.
      working-directory: {type: string, default: .}
      suite: {type: string}
      args: {type: string}
      affected: {type: boolean, default: true}
      tests: {type: boolean, default: false}
      comment: {type: string, default: always}
      combine: {type: boolean, default: false}
      fail-on-regression: {type: boolean, default: false}
      issue: {type: boolean, default: false}
      pages-branch: {type: string}
      pages-folder: {type: string, default: benchduet}
      dashboard-url: {type: string}

jobs:
  plan:
    if: >-
      github.event.workflow_run.conclusion != 'skipped'
      && (github.event.action != 'labeled' || github.event.label.name == inputs.label)
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions: {}
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
      records: >-
        ${{ github.event_name == 'schedule' || (!github.event.pull_request && !github.event.issue
        && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)) }}
    steps:
      - id: list
        shell: python
        env:
          INPUTS: ${{ toJSON(inputs) }}
          # A fork's code runs on a self-hosted runner only when a maintainer adds the label.
          UNAPPROVED: >-
            ${{ github.event.pull_request && github.event.action != 'labeled'
            && github.event.pull_request.head.repo.full_name != github.repository }}
        run: |
          import json, os, re, sys

          given, event = json.loads(os.environ["INPUTS"]), os.environ["GITHUB_EVENT_NAME"]
          if event == "pull_request_target":
              sys.exit("A fork's code would get a token that can write. Call this on pull_request.")
          shards = int(given["shards"]) if event == "pull_request" else 1
          hosted = r"(ubuntu|macos)-(latest|slim|\d[\d.]*)(-arm|-intel|-x?large)?"
          jobs = []
          for device, prefix, options in (("cpu", "", ""), ("cuda", "gpu-", " --gpus all")):
              runner = (given.get(prefix + "runner") or "").strip()
              if runner and (os.environ["UNAPPROVED"] != "true" or re.fullmatch(hosted, runner)):
                  job = {
                      "device": device,
                      "labels": [label.strip() for label in runner.split(",")],
                      "image": given.get(prefix + "container") or "",
                      "options": "--shm-size 8g" + options,
                  }
                  jobs += [{**job, "shard": f"{n + 1}/{shards}"} for n in range(shards)]
          if shards < 1 or len(jobs) > 256:
              sys.exit("`shards` must give 1 to 256 jobs, which is all that a matrix holds.")
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print("jobs=" + json.dumps([] if event == "workflow_run" else jobs), file=output)

  # Code that is not on the default branch, such as Dependabot's, never runs in a job that may push.
  measure:
    name: ${{ matrix.job.device }} ${{ matrix.job.shard }}
    needs: plan
    if: needs.plan.outputs.records != 'true' && needs.plan.outputs.jobs != '[]'
    permissions:
      contents: read
    strategy: &strategy
      fail-fast: false
      matrix:
        job: ${{ fromJSON(needs.plan.outputs.jobs) }}
    concurrency: &concurrency
      group: benchduet-${{ github.workflow }}-${{ inputs.working-directory }}-${{ inputs.suite }}-${{ matrix.job.device }}-${{ matrix.job.shard }}-${{ github.event.number || github.run_id }}
      cancel-in-progress: true
    runs-on: ${{ matrix.job.labels }}
    container: &container
      image: ${{ matrix.job.image }} # zizmor: ignore[unpinned-images] Empty for none.
      options: ${{ matrix.job.options }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    steps: &steps
      - name: Install git, without which the checkout has no history
        if: matrix.job.image
        run: |
          command -v git || { apt-get update && apt-get install --yes git; }
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # To reach the commits that the history has recorded.
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        if: ${{ !matrix.job.image }}
        with:
          python-version: ${{ inputs.python-version }}
      - name: Set up
        working-directory: ${{ inputs.working-directory }}
        env:
          SETUP: ${{ inputs.setup }}
        run: eval "$SETUP"
      - name: Fetch benchduet, at the commit of this workflow
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .benchduet-action
          persist-credentials: false
      - name: Measure
        uses: ./.benchduet-action # zizmor: ignore[self-repository] actionlint does not know `$/`.
        with:
          working-directory: ${{ inputs.working-directory }}
          suite: ${{ inputs.suite }}
          args: ${{ inputs.args }}
          device: ${{ matrix.job.device }}
          shard: ${{ matrix.job.shard }}
          label: ${{ inputs.label }}
          affected: ${{ inputs.affected && github.event_name == 'pull_request' }}
          tests: ${{ inputs.tests && github.event_name == 'pull_request' }}
          comment: never
          fail-on-regression: ${{ inputs.fail-on-regression }}
          issue: ${{ inputs.issue }}
          pages-branch: ${{ inputs.pages-branch }}
          pages-folder: ${{ inputs.pages-folder }}
          dashboard-url: ${{ inputs.dashboard-url }}
      - name: Measure against the anchor
        if: inputs.anchor && github.event_name != 'pull_request'
        uses: ./.benchduet-action # zizmor: ignore[self-repository] actionlint does not know `$/`.
        with:
          working-directory: ${{ inputs.working-directory }}
          suite: ${{ inputs.suite }}
          args: ${{ inputs.args }}
          device: ${{ matrix.job.device }}
          base: ${{ inputs.anchor }}
          issue: ${{ inputs.issue }}
          pages-branch: ${{ inputs.pages-branch }}
          pages-folder: ${{ inputs.pages-folder }}
          dashboard-url: ${{ inputs.dashboard-url }}

  record: # zizmor: ignore[excessive-permissions] They are the caller's.
    name: record ${{ matrix.job.device }}
    needs: plan
    if: needs.plan.outputs.records == 'true' && needs.plan.outputs.jobs != '[]'
    strategy: *strategy
    concurrency: *concurrency
    runs-on: ${{ matrix.job.labels }}
    container: *container
    timeout-minutes: ${{ inputs.timeout-minutes }}
    steps: *steps

  # Never check out or run a pull request's code here: on workflow_run, this token can write.
  comment: # zizmor: ignore[excessive-permissions] They are the caller's.
    needs: [plan, measure]
    if: >-
      always() && inputs.comment != 'never' && (
      (github.event_name == 'pull_request' && needs.measure.result != 'skipped')
      || (github.event.workflow_run.event == 'pull_request'
      && github.event.workflow_run.conclusion != 'skipped'))
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - name: Fetch benchduet, at the commit of this workflow
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .benchduet-action
          persist-credentials: false
      - name: Comment
        uses: ./.benchduet-action # zizmor: ignore[self-repository] actionlint does not know `$/`.
        with:
          mode: comment
          comment: ${{ inputs.comment }}
          combine: ${{ inputs.combine }}
          pages-branch: ${{ inputs.pages-branch }}
          pages-folder: ${{ inputs.pages-folder }}
          dashboard-url: ${{ inputs.dashboard-url }}
