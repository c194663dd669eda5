"""How far an evaluator agrees with reference labels, and the maps that correct it."""
