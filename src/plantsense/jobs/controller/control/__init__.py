"""The control law, its parts and its tuning."""
