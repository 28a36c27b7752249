name: benchduet
description: Measures a benchmark suite against its base in paired runs, and comments on the pull request
branding:
  icon: activity
  color: green

inputs:
  suite:
    description: Files or folders to measure, or `torchrl`. Default is `suite` in the settings.
  args:
    description: More arguments for `benchduet run`, such as `--budget 20m -k replay`.
  device:
    description: "`cpu` or `cuda`."
    default: cpu
  python:
    description: The interpreter that has the project's dependencies. Default is `python` on PATH.
  working-directory:
    description: The project's folder in the checkout. The other inputs' paths start there.
  base:
    description: A side, `last-release` or `last-recorded`. By default it follows from the event.
  title:
    description: The comment's title. Each title has one comment.
  shard:
    description: "`I/N`, to measure one share. A later job with `mode: comment` merges the shares."
  label:
    description: The label by which a maintainer lets a self-hosted runner measure a fork's commit.
    default: benchmark
  affected:
    description: Measure only what the change can reach, by the recorded history.
    default: "false"
  tests:
    description: Time the edited functions that no benchmark runs, while the project's unit tests run.
    default: "false"
  comment:
    description: "`always`, `on-change` or `never`."
    default: always
  combine:
    description: In the job that posts, make one comment of the CPU's and the GPU's reports.
    default: "false"
  template:
    description: Your own Jinja template for the comment.
  fail-on-regression:
    description: Fail the step if a benchmark failed, or worsened and is not accepted.
    default: "false"
  data-branch:
    description: The branch that holds the history. Empty for no history.
    default: benchduet-data
  issue:
    description: After recording, keep an issue open while a new step for the worse stands.
    default: "false"
  pages-branch:
    description: The branch that GitHub Pages serves. Recording puts the dashboard there, and comments link to it.
  pages-folder:
    description: The dashboard's folder on that branch.
    default: benchduet
  dashboard-url:
    description: The dashboard's address, where it does not follow from those two.
  cache:
    description: Keep built sides, pip sides and compiled code between runs.
    default: "true"
  mode:
    description: "`measure`, `record`, `comment` or `compare`. By default it follows from the event and the inputs."
  token:
    description: The token that comments, reads artifacts and pushes the history.
    default: ${{ github.token }}

  # The inputs of apbard/pytest-benchmark-commenter, which compare two saved results.
  benchmark-file:
    description: A pytest-benchmark result to show, in place of measuring. Default is `output.json`.
  comparison-benchmark-file:
    description: An older result to compare it with. Empty for a table with no comparison.
  benchmark-metrics:
    description: Columns, from name, min, max, mean, median, stddev, ops, rounds and iterations.
    default: name,max,mean,ops,iterations
  comparison-benchmark-metric:
    description: The column to compare.
    default: ops
  comparison-higher-is-better:
    description: Whether a rise in that column is an improvement.
    default: "true"
  comparison-threshold:
    description: The change, in percent, beyond which a row counts.
    default: "0"
  benchmark-title:
    description: The comment's title. Default is `Result of Benchmark Tests`.

outputs:
  status:
    description: "`ok`, `inconclusive`, `warning` or `fail`. Empty if there is no report."
    value: ${{ steps.publish.outputs.status }}
  total:
    description: The number of benchmarks.
    value: ${{ steps.publish.outputs.total }}
  worsened:
    description: How many worsened, in time or memory.
    value: ${{ steps.publish.outputs.worsened }}
  improved:
    description: How many improved.
    value: ${{ steps.publish.outputs.improved }}
  failed:
    description: How many failed.
    value: ${{ steps.publish.outputs.failed }}
  inconclusive:
    description: How many are inconclusive.
    value: ${{ steps.publish.outputs.inconclusive }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.publish.outputs.report }}
  comment-url:
    description: The comment's address.
    value: ${{ steps.publish.outputs.comment-url }}
  issue-url:
    description: The issue's address, if there is or was one.
    value: ${{ steps.publish.outputs.issue-url }}

runs:
  using: composite
  steps:
    # A private environment, off PATH, so that the measured one stays as it was pinned.
    - name: Install benchduet
      id: install
      if: always()
      shell: bash
      env:
        GIVEN_PYTHON: ${{ inputs.python }}
      run: |
        venv="$RUNNER_TEMP/benchduet-venv"
        bash "$GITHUB_ACTION_PATH/harness/install.sh" "$venv" "$GIVEN_PYTHON"
        python="$venv/bin/python"
        [ ! -d "$venv/Scripts" ] || python="$venv/Scripts/python"
        echo "python=$python" >> "$GITHUB_OUTPUT"
        echo "job=$(mktemp -d "$RUNNER_TEMP/benchduet-job-XXXXXX")" >> "$GITHUB_OUTPUT"

    # -I keeps the checkout and PYTHONPATH from standing in for benchduet's own modules.
    - name: Prepare
      id: prepare
      if: always() && steps.install.outcome == 'success'
      shell: bash
      env:
        BENCHDUET_PYTHON: ${{ steps.install.outputs.python }}
        BENCHDUET_JOB: ${{ steps.install.outputs.job }}
        BENCHDUET_JOB_STATUS: ${{ job.status }}
        BENCHDUET_INPUTS: ${{ toJSON(inputs) }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: exec "$BENCHDUET_PYTHON" -I -m benchduet.cli.action prepare

    - name: Restore the cache
      if: steps.prepare.outputs.cache
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.cache }}
        key: ${{ steps.prepare.outputs.cache-key }}
        restore-keys: ${{ steps.prepare.outputs.restore-keys }}

    # The measured code gets no token. `exec` lets a cancellation reach benchduet, which then saves.
    - name: Measure
      id: measure
      if: steps.prepare.outputs.measures
      shell: bash
      env:
        BENCHDUET_PYTHON: ${{ steps.install.outputs.python }}
        BENCHDUET_JOB: ${{ steps.install.outputs.job }}
      run: exec "$BENCHDUET_PYTHON" -I -m benchduet.cli.action measure

    # The report is saved as rows are decided, so a run that was killed has left one too.
    - name: Gather
      id: gather
      if: always() && steps.prepare.outputs.measures
      shell: bash
      env:
        BENCHDUET_PYTHON: ${{ steps.install.outputs.python }}
        BENCHDUET_JOB: ${{ steps.install.outputs.job }}
      run: exec "$BENCHDUET_PYTHON" -I -m benchduet.cli.action gather

    - name: Upload the report
      if: always() && steps.gather.outputs.report && steps.prepare.outputs.artifact
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.gather.outputs.report }}
        overwrite: true

    - name: Upload the page
      id: page
      if: always() && (steps.gather.outputs.page || steps.prepare.outputs.page)
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: benchduet-pages-${{ github.run_attempt }}
        path: ${{ steps.gather.outputs.page || steps.prepare.outputs.page }}
        archive: ${{ steps.gather.outputs.archive || steps.prepare.outputs.archive }}

    - name: Upload the second page
      id: second-page
      if: always() && steps.prepare.outputs.second-page
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        path: ${{ steps.prepare.outputs.second-page }}
        archive: false

    - name: Publish
      id: publish
      if: always() && steps.install.outcome == 'success'
      shell: bash
      env:
        BENCHDUET_PYTHON: ${{ steps.install.outputs.python }}
        BENCHDUET_JOB: ${{ steps.install.outputs.job }}
        BENCHDUET_INPUTS: ${{ toJSON(inputs) }}
        BENCHDUET_PAGE_URL: ${{ steps.page.outputs.artifact-url }}
        BENCHDUET_SECOND_PAGE_URL: ${{ steps.second-page.outputs.artifact-url }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: exec "$BENCHDUET_PYTHON" -I -m benchduet.cli.action publish

    - name: Save the cache
      if: ${{ !cancelled() && steps.measure.outputs.save-cache && steps.measure.outcome == 'success' }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.cache }}
        key: ${{ steps.prepare.outputs.cache-key }}
