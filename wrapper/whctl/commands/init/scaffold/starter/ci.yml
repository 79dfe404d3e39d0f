name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "${WHCTL_REQUIREMENT:?Set this repository variable to the wheel or git URL of whctl, with any extra that the source needs}"
        env:
          WHCTL_REQUIREMENT: ${{ vars.WHCTL_REQUIREMENT }}
      - name: Build and test as a refresh would
        shell: bash
        run: |
          # WHCTL_PRODUCTION is a repository variable: production's folder, for a runner that can read it.
          if [ -n "$PRODUCTION" ]; then
            whctl plan --against "$PRODUCTION" --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
          else
            whctl refresh --ignore-schedule
          fi
        env:
          PRODUCTION: ${{ vars.WHCTL_PRODUCTION }}
