# The benchmarks' Python, and the allocator that their peers run on.
name: kith-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.*
  - pip
  - gperftools=2.18.*
  - wrk
