"""Pure decisions: fire now, or wait until when and why."""
