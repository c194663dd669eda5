"""How far a local judge agrees with reference labels."""
