# PyTorch Geometric with its compiled sampler and sparse products, which need an older PyTorch.
name: kith-sampler
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11.*
  - pytorch=2.7.1=cpu_mkl*
  - pyg-lib=0.4.0
  - pytorch_sparse=0.6.18
  - pytorch_geometric
  - pandas
  - pyarrow
  - scipy
  - gperftools=2.18.*
