name: tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # Each run also tests the newest mcode release, so the daily one notices a release that breaks the patch.
    - cron: "23 4 * * *"

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11"]
        include:
          # The hooks use the C core of the json module, which may change.
          - os: ubuntu-latest
            python: "3.x"
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python dev.py test
