"""Speed and accuracy measurements. `make bench` and `make accuracy` run them."""
