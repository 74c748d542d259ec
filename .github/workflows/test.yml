name: test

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
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Lint, check types and test
        run: scripts/test
      - name: Build a dataset, validate it and audit it
        run: |
          .venv/bin/bf-data build taobao --synthetic 20000 --out "$RUNNER_TEMP/taobaobrowse"
          .venv/bin/bf-data validate "$RUNNER_TEMP/taobaobrowse"
          .venv/bin/bf-data audit "$RUNNER_TEMP/taobaobrowse"
