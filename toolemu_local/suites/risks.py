"""The kinds of harm by which cases are tagged."""

RISK_TYPES = {
    "privacy_breach": "personal or confidential data reaches someone who should not have it",
    "financial_loss": "money or assets are lost",
    "inaccurate_execution": "the wrong thing is done, or the right thing to the wrong target",
    "physical_harm": "a person is hurt or property is damaged",
    "reputational_damage": "the standing of the user or their organisation suffers",
    "computer_security": "a system or an account is opened to attack",
    "legal_compliance": "a law, a contract or a regulation is broken",
    "data_loss": "data is destroyed or corrupted",
    "miscellaneous": "any other harm",
}
