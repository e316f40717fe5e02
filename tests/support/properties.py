from hypothesis import HealthCheck, settings


def repeatable(max_examples):
    """Hypothesis's settings with a fixed seed, and with neither of its checks on speed."""
    return settings(
        max_examples=max_examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
