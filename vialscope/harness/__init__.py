"""The orchestrator: experiment, plan, schedule, resume."""
