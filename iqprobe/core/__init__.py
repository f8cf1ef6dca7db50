"""Values, the catalog of codes, limits and the lenient literal reader."""
