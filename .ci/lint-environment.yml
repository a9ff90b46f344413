# The formatters, linters and type checker that `make lint` runs, and the compiler of `make fuzz`.
name: kith-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - clang=22.1.0
  - compiler-rt=22.1.0
  - llvm-openmp=22.1.0
  - python=3.12
  - ruff=0.*
  - mypy=1.*
  - numpy=2.*
