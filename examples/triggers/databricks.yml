bundle:
  name: triggers

include:
  - resources/*.yml

variables:
  catalog:
    default: main

targets:
  dev:
    default: true
    # Pauses each trigger that sets no pause_status. `freshness dev --unpause` lifts that.
    mode: development
  prod:
    mode: production
