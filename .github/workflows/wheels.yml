# Builds the wheels and the sdist, and runs the main job on each. It publishes nothing: the files
# are the run's artifacts.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --profile dist --locked --out dist
          manylinux: "2_28"
          rust-toolchain: stable
      - uses: actions/upload-artifact@v6
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error
      - uses: astral-sh/setup-uv@v7
      - name: Run the main job on the oldest and the newest Python
        shell: bash
        run: |
          for python in 3.11 3.14; do
            uv venv --python "$python" "./env-$python"
            uv pip install --python "./env-$python" dist/*.whl
            uv run --no-project --python "./env-$python" .ci/smoke.py
          done

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - run: rustup update stable
      - run: uv build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error
      - run: .ci/release-check sdist git
