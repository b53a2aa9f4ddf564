"""The default engine: a bank of control charts on each tag.

relations, modes, drift   what each tag should read, given the others
signals                   the residuals and other signals that are charted
bank, recursions          the charts, and their step from row to row
adaptation, changes       keeping up with a plant that drifts, and saying what has changed
limits, fitting           learning all of it
engine                    running it
"""
