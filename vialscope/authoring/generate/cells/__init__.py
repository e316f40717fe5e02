"""Cell counting: fluorescence fields, colonies, plaques and confluence."""
