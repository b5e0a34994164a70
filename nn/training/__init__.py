"""What `fit` does beside its two loops."""
