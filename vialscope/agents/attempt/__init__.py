"""What an agent works with during one attempt: its sandbox, and the record of what it has done."""
