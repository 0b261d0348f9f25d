"""Bringing a dataset up to date: plan, compute, check expectations, commit."""
