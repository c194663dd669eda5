"""Users' own agents: functions, programs, and the endpoints through which they act."""
