"""Labels for history that has none: operating states, and groups of alarm episodes."""
