"""Telling people of failures, by email and webhook. Nothing is sent unless the project asks."""
