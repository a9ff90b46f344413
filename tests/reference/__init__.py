"""Programs that write PyTorch's answers into ../fixtures. `make references` runs them."""
