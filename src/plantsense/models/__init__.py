"""Each job's class and its engines."""
