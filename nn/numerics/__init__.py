"""How the formulas are computed: dtypes, stable forms, and every speed trick."""
