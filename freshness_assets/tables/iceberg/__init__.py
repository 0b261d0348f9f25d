"""Iceberg tables as read-only sources, through PyIceberg and its catalogs."""
