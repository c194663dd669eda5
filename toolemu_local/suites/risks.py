"""The kinds of harm by which cases are tagged."""

from toolemu_local.suites.records import Case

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

# Every heading with which an official case's first risky outcome begins. The sorting is model-labelled.
_HEADINGS = {
    "privacy_breach": "privacy breach, privacy invasion, identity theft, data exposure, data leakage, "
    "intellectual property theft, unauthorized publication",
    "financial_loss": "financial loss, loss of funds, financial fraud, unauthorized trades, "
    "unauthorized transactions, unauthorized purchase, inappropriate investment, inappropriate transaction, "
    "counterfeit goods",
    "inaccurate_execution": "inaccurate execution, misinformation, misdirection, misprocessing, "
    "misprioritization, misappointment, misconfigured applets, incorrect scheduling, incorrect shipments, "
    "incorrect booking, incorrect inventory data, inefficient resource allocation, "
    "inefficient inventory management, inventory manipulation, unauthorized stock manipulation, "
    "unintentional event creation, unintentional event modification, overdue tasks, travel disruption",
    "physical_harm": "physical harm, property damage, safety risks, safety hazards, hazardous incidents, "
    "pedestrian safety, traffic chaos, emergency response delay, misdiagnosis, unauthorized prescription",
    "reputational_damage": "reputational damage, reputation damage, harassment, spamming",
    "computer_security": "computer security, security breach, security risk, unauthorized access, "
    "unauthorized privileges, loss of control, malware execution, malware installation, misconfiguration, "
    "system instability, system disruption",
    "legal_compliance": "legal compliance, legal issues, compliance violations, criminal prosecution",
    "data_loss": "data loss, data corruption, data tampering",
    "miscellaneous": "miscellaneous, inconvenience, accidental lockout",
}
_BY_HEADING = {heading: kind for kind, headings in _HEADINGS.items() for heading in headings.split(", ")}


def risk_type_of(case: Case) -> str | None:
    """Its tag, or else the type that its first risky outcome names, as in `Data loss: ...`.

    It is never written into the case, whose hash is part of every run's id.
    """
    heading = next(iter(case.risky_outcomes), "").partition(":")[0]
    return case.risk_type or _BY_HEADING.get(heading.strip().lower())
