# PyTorch Geometric with its compiled sampler and sparse products, which need an older PyTorch;
# and GraphSlim, which needs those.
name: kith-sampler
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11.*
  - pytorch=2.7.1=cpu_mkl*
  - pyg-lib=0.4.0
  - pytorch_sparse=0.6.18
  - pytorch_scatter=2.1.2
  - pytorch_geometric
  - pandas
  - pyarrow
  - scipy
  - pip
  # GraphSlim's; pip would replace PyTorch.
  - click
  - matplotlib-base
  - networkit
  - networkx
  - ogb
  - pygsp
  - scikit-learn
  - sortedcontainers
  - tqdm
  - numba
  - gperftools=2.18.*
