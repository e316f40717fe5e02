"""Joining several runs into a new one."""
