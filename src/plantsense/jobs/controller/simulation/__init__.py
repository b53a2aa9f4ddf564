"""Closed-loop trials of the control law beside a PID."""
