"""Reading a value out of free text, and comparing open answers, with no model."""
