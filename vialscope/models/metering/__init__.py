"""What every request passes: the budget, the ledger, the rate limiter and the retries."""
