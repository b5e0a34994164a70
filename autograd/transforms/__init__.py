"""Functions that take a function and give another, such as `grad`, `vmap` and `primitive`."""
