"""The code behind `scalars.fallbacks`: each function takes and returns Arrow arrays."""
