name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.preset }}
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # The default filter refuses perf_event_open, and GDB and TSan need to control their process.
      options: --cap-add SYS_PTRACE --cap-add PERFMON --security-opt seccomp=unconfined
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        preset: [native, asan, tsan, arm-qemu, arm64-qemu, x86-qemu, x64-qemu, sim, lint]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: ci/test ${{ matrix.preset }}
