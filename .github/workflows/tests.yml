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
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python dev.py test
