"""From a response to a verdict: extraction, the judge and the rules. And why a wrong one was wrong."""
