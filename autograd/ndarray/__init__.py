"""How a box acts as an ndarray: operators, methods, NumPy's calls, storage, views and writes."""
