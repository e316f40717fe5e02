"""Pure functions from records to statistics, tables, figures and exports."""
