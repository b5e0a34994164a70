"""Tools for trusting a gradient: finite differences, the rule at fault, the first NaN."""
